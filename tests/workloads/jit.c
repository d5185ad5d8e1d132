/*
 * `jit MILLISECONDS [MAP]` runs generated code for that much CPU time, and describes it in MAP or
 * in /tmp/perf-PID.map: as "first tier" for half of the time and, at a new address, as "second
 * tier".
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Counts its argument down to zero, and returns. */
#ifdef __aarch64__
static const uint32_t countdown[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else
static const uint8_t countdown[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#endif

static void run_tier(FILE *map, const char *name, long milliseconds)
{
	const clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
	char *code = mmap(NULL, sizeof(countdown), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		exit(EXIT_FAILURE);
	memcpy(code, countdown, sizeof(countdown));
	__builtin___clear_cache(code, code + sizeof(countdown));
	fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(countdown), name);
	fflush(map);
	while (clock() < end)
		((void (*)(long))code)(2000000);
}

int main(int argc, char **argv)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = argc > 1 ? fopen(argc > 2 ? argv[2] : path, "a") : NULL;

	if (!map)
		return EXIT_FAILURE;
	run_tier(map, "first tier", atol(argv[1]) / 2);
	run_tier(map, "second tier", atol(argv[1]) / 2);
	return EXIT_SUCCESS;
}
