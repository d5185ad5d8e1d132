#include "share/protocol.h"

#include <errno.h>
#include <event2/buffer.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "sample/source/demand.h"

static const char *const request_names[] = {
	[REQUEST_START] = "start",
	[REQUEST_SAMPLE] = "sample",
	[REQUEST_DEMAND] = "demand",
	[REQUEST_YIELD] = "yield",
};

static const char *const message_names[] = {
	[MESSAGE_REFUSAL] = "refusal",
	[MESSAGE_WELCOME] = "welcome",
	[MESSAGE_BACKGROUND] = "background",
	[MESSAGE_READY] = "ready",
	[MESSAGE_PART] = "part",
	[MESSAGE_ANSWER] = "answer",
};

/* evbuffer_read() takes 4 KiB at a time, and each search for a line's end starts afresh. */
bool protocol_receive(int fd, struct evbuffer *input, size_t most)
{
	autofree char *bytes = xreallocarray(NULL, most, 1);
	const ssize_t got = recv(fd, bytes, most, MSG_DONTWAIT);

	if (got <= 0)
		return got < 0 && errno == EAGAIN;
	return !evbuffer_add(input, bytes, (size_t)got);
}

bool protocol_send(int fd, struct evbuffer *output)
{
	const size_t length = evbuffer_get_length(output);
	const ssize_t sent =
		length ? send(fd, evbuffer_pullup(output, -1), length, MSG_DONTWAIT | MSG_NOSIGNAL)
		       : 0;

	return sent < 0 ? errno == EAGAIN : !evbuffer_drain(output, (size_t)sent);
}

/* Takes the object, which may be NULL. */
static char *print_line(json_t *object, const char *key, const char *kind)
{
	struct error error;

	if (!object)
		return NULL;
	json_object_set_new(object, key, json_string(kind));
	char *line = codec_print(object, &error);

	json_decref(object);
	return line;
}

static int find_name(const json_t *value, const char *const *names, size_t count)
{
	for (size_t i = 0; json_is_string(value) && i < count; i++)
		if (json_string_length(value) == strlen(names[i]) &&
		    !strcmp(json_string_value(value), names[i]))
			return (int)i;
	return -1;
}

char *request_print(const struct request *request, size_t stat_cgroup_limit)
{
	const struct demand *demand = &request->demand;
	json_t *object;

	if (request->kind == REQUEST_DEMAND) {
		json_t *ids = json_array();

		for (size_t i = 0; i < demand->stat_cgroups.len && i < stat_cgroup_limit; i++)
			json_array_append_new(ids, codec_number(demand->stat_cgroups.at[i]));
		object = json_pack("{sI so so sI sI so}", "details", (json_int_t)demand->details,
				   "root", codec_number(demand->detail_root), "stack_event",
				   codec_text(demand->stack_event), "gauges",
				   (json_int_t)demand->stats, "groups", (json_int_t)demand->groups,
				   "gauged", ids);
	} else {
		object = request->kind == REQUEST_START
				 ? json_pack("{sb}", "past", request->backlog)
				 : json_object();
	}
	return alloc_check(print_line(object, "ask", request_names[request->kind]));
}

/* A member that is left out is 0. */
static bool read_number(const json_t *object, const char *key, uint64_t *number)
{
	const json_t *value = json_object_get(object, key);

	*number = 0;
	return !value || codec_read_number(value, number);
}

static bool read_demand(const json_t *object, size_t stat_cgroup_limit, struct demand *demand)
{
	const json_t *event = json_object_get(object, "stack_event");
	const json_t *ids = json_object_get(object, "gauged");
	uint64_t details, stats, groups;

	if (!read_number(object, "details", &details) || !read_number(object, "gauges", &stats) ||
	    !read_number(object, "groups", &groups) ||
	    !read_number(object, "root", &demand->detail_root))
		return false;
	demand->details = details & DETAILS_ALL;
	demand->groups = (uint32_t)groups;
	demand->stats = stats & (STAT_BIT(STAT_COUNT) - 1);
	if (event && !json_is_null(event)) {
		demand->stack_event = codec_read_text(event, STACK_EVENT_LIMIT);
		if (!demand->stack_event)
			return false;
	}
	if (ids && (!json_is_array(ids) || json_array_size(ids) > stat_cgroup_limit))
		return false;
	for (size_t i = 0; i < json_array_size(ids); i++)
		if (!codec_read_number(json_array_get(ids, i), vec_add(&demand->stat_cgroups)))
			return false;
	return true;
}

int request_parse(const char *line, size_t length, size_t stat_cgroup_limit,
		  struct request *request, struct error *error)
{
	json_auto_t *object = codec_parse(line, length, error);
	const int kind =
		find_name(json_object_get(object, "ask"), request_names, ARRAY_SIZE(request_names));

	*request = (struct request){ 0 };
	if (!object)
		return -1;
	if (kind < 0)
		return error_set(error, "the request is of no known kind");
	request->kind = (enum request_kind)kind;
	request->backlog = json_is_true(json_object_get(object, "past"));
	if (kind != REQUEST_DEMAND || read_demand(object, stat_cgroup_limit, &request->demand))
		return 0;
	demand_clear(&request->demand);
	return error_set(error, "the demand is malformed, or lists more than %zu cgroups",
			 stat_cgroup_limit);
}

char *message_print(struct encoder *encoder, enum message_kind kind, const struct sample *sample)
{
	struct error error;

	return print_line(encoder_object(encoder, sample, &error), "share", message_names[kind]);
}

struct host_root host_root_of(const char *path)
{
	struct stat status;

	if (stat(path ?: "/", &status))
		return (struct host_root){ 0 };
	return (struct host_root){ status.st_dev, status.st_ino };
}

char *message_print_welcome(struct encoder *encoder, struct env *env, const struct welcome *welcome)
{
	struct error error;
	json_t *object = encoder_object(encoder, &(struct sample){ .env = env }, &error);

	if (!object)
		return NULL;
	json_object_set_new(object, "protocol", codec_number(PROTOCOL_VERSION));
	json_object_set_new(object, "root", codec_number(welcome->root));
	json_object_set_new(object, "host_device", codec_number(welcome->host_root.device));
	json_object_set_new(object, "host_inode", codec_number(welcome->host_root.inode));
	json_object_set_new(object, "restricted", json_boolean(welcome->restricted));
	return print_line(object, "share", message_names[MESSAGE_WELCOME]);
}

char *message_print_refusal(const char *reason)
{
	return alloc_check(print_line(json_pack("{so}", "reason", codec_text(reason)), "share",
				      message_names[MESSAGE_REFUSAL]));
}

static bool read_welcome(const json_t *object, struct welcome *welcome)
{
	uint64_t version;

	welcome->restricted = json_is_true(json_object_get(object, "restricted"));
	return read_number(object, "protocol", &version) && version == PROTOCOL_VERSION &&
	       read_number(object, "root", &welcome->root) &&
	       read_number(object, "host_device", &welcome->host_root.device) &&
	       read_number(object, "host_inode", &welcome->host_root.inode);
}

int message_parse(struct decoder *decoder, const char *line, size_t length, struct message *message,
		  struct error *error)
{
	json_auto_t *object = codec_parse(line, length, error);
	const int kind = find_name(json_object_get(object, "share"), message_names,
				   ARRAY_SIZE(message_names));

	if (!object)
		return error_set(error, "sent a bad message: %s", error->message);
	if (kind == MESSAGE_REFUSAL) {
		autofree char *reason =
			codec_read_text(json_object_get(object, "reason"), CODEC_TEXT_LIMIT);

		return error_set(error, "refuses this viewer: %s", reason ?: "it gives no reason");
	}
	if (kind < 0 || (kind == MESSAGE_WELCOME && !read_welcome(object, &message->welcome)))
		return error_set(error, "speaks another protocol; run one version of cgperf");
	message->kind = (enum message_kind)kind;
	if (decoder_object(decoder, object, &message->sample, error))
		return error_set(error, "sent a bad sample: %s", error->message);
	return 0;
}
