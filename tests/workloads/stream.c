/*
 * stream PACKETS: sends itself that many TCP segments a second over loopback, until it is killed.
 * The kernel paces them, so they are sent and received in softirqs, on whoever is running then.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	SEGMENT_BYTES = 256,
	BATCH_BYTES = 32768
};

static void set_option(int fd, int level, int name, int value)
{
	if (setsockopt(fd, level, name, &value, sizeof(value)))
		err(1, "setsockopt");
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t length = sizeof(address);
	const int listener = socket(AF_INET, SOCK_STREAM, 0);
	const int sender = socket(AF_INET, SOCK_STREAM, 0);
	char batch[BATCH_BYTES] = { 0 };

	if (argc != 2)
		errx(2, "usage: stream PACKETS");
	set_option(sender, IPPROTO_TCP, TCP_MAXSEG, SEGMENT_BYTES);
	set_option(sender, SOL_SOCKET, SO_MAX_PACING_RATE,
		   SEGMENT_BYTES * (int)strtol(argv[1], NULL, 10));
	if (bind(listener, (struct sockaddr *)&address, length) || listen(listener, 1) ||
	    getsockname(listener, (struct sockaddr *)&address, &length) ||
	    connect(sender, (struct sockaddr *)&address, length))
		err(1, "cannot connect");
	const int receiver = accept(listener, NULL, NULL);

	set_option(receiver, SOL_SOCKET, SO_RCVLOWAT, BATCH_BYTES);
	for (ssize_t done = write(sender, batch, sizeof(batch)); done > 0;) {
		done = write(sender, batch, sizeof(batch));
		if (done > 0)
			done = recv(receiver, batch, sizeof(batch), MSG_WAITALL);
	}
	err(1, "the stream broke");
}
