/*
 * What a viewer and a collector say to each other: a JSON object a line, as
 * docs/development/architecture.md describes. The collector speaks first. Its messages are samples
 * in the recording's encoding, with one more member that says what each is.
 */
#pragma once

#include "sample/codec/codec.h"
#include "sample/source/source.h"

enum {
	PROTOCOL_VERSION = 1,
	ROOT_STAT_CGROUP_LIMIT = 100000, /* cgroups whose files one viewer has read */
	USER_STAT_CGROUP_LIMIT = 256,
	STACK_EVENT_LIMIT = 1024, /* bytes */
};

struct evbuffer;

/* Neither blocks nor raises SIGPIPE. Both return false once the other side is gone. */
bool protocol_receive(int fd, struct evbuffer *input, size_t most);
bool protocol_send(int fd, struct evbuffer *output);

enum request_kind {
	REQUEST_START,
	REQUEST_SAMPLE,
	REQUEST_DEMAND,
	REQUEST_YIELD,
};

struct request {
	enum request_kind kind;
	bool backlog;	      /* REQUEST_START */
	struct demand demand; /* REQUEST_DEMAND */
};

/* An allocated line that ends in '\n'. Stat cgroups past the limit are left out. */
char *request_print(const struct request *request, size_t stat_cgroup_limit);
/* The line is untrusted. After success, the caller owns the demand: see demand_clear(). */
int request_parse(const char *line, size_t length, size_t stat_cgroup_limit,
		  struct request *request, struct error *error);

enum message_kind {
	MESSAGE_REFUSAL,    /* has no sample, and is the last */
	MESSAGE_WELCOME,    /* its sample holds only the env */
	MESSAGE_BACKGROUND, /* the tree, or some of the backlog */
	MESSAGE_READY,	    /* the last of the background */
	MESSAGE_PART,	    /* the start of the next answer, sent early: it is large, or the last */
	MESSAGE_ANSWER,
};

/* The directory that names are read under. Its path differs among mount namespaces. */
struct host_root {
	uint64_t device, inode;
};

/* NULL is "/". All zeros if it is not there. */
struct host_root host_root_of(const char *path);

struct welcome {
	struct host_root host_root;
	uint64_t root;	 /* the id of the first cgroup in the tree that this viewer gets */
	bool restricted; /* that is the viewer's own cgroup */
};

struct message {
	enum message_kind kind;
	struct welcome welcome;
	struct sample sample;
};

/* These return an allocated line, or NULL if the sample is past the encoding's limits. */
char *message_print(struct encoder *encoder, enum message_kind kind, const struct sample *sample);
char *message_print_welcome(struct encoder *encoder, struct env *env,
			    const struct welcome *welcome);
char *message_print_refusal(const char *reason);
/* Replaces `message`, which is all zeros or valid. A refusal fails with its reason. */
int message_parse(struct decoder *decoder, const char *line, size_t length, struct message *message,
		  struct error *error);
