/* Finds a pod's owner by undoing what Kubernetes' controllers add to a name. */
#include "backend/cgroup/names/runtimes.h"

#define DIGITS "0123456789"
/* Generated text has no vowels, which keeps most words from being taken for it. */
#define RANDOM "bcdfghjklmnpqrstvwxz2456789"
/* A template hash is a 32-bit number in decimal, each digit mapped into the alphabet above. */
#define HASH "456789bcdf"

enum {
	RANDOM_LENGTH = 5,
	HASH_LEAST = 6,
	SCHEDULE_LEAST = 8, /* a CronJob's time, in minutes since the epoch; once in seconds */
	NUMBER_MOST = 10,
	GENERATED_MOST = 63, /* the stem is cut to leave room for the random part */
};

/* Takes a last "-PART" off `length`, if PART is `least` to `most` bytes of `alphabet`. */
static bool strip_suffix(const char *name, size_t *length, const char *alphabet, size_t least,
			 size_t most)
{
	const char *dash = memrchr(name, '-', *length);

	if (!dash || dash == name)
		return false;
	const size_t part = *length - (size_t)(dash - name) - 1;

	if (part < least || part > most || strspn(dash + 1, alphabet) < part)
		return false;
	*length -= part + 1;
	return true;
}

/* What is left of a ReplicaSet's hash or a CronJob's time in a stem that was cut short. */
static size_t strip_cut_stem(const char *pod)
{
	size_t length = GENERATED_MOST - RANDOM_LENGTH;

	if (!strip_suffix(pod, &length, HASH, 1, NUMBER_MOST))
		strip_suffix(pod, &length, DIGITS, 1, NUMBER_MOST);
	return length;
}

size_t owner_length(const char *pod)
{
	size_t length = strlen(pod);

	if (strip_suffix(pod, &length, RANDOM, RANDOM_LENGTH, RANDOM_LENGTH)) {
		if (!strip_suffix(pod, &length, HASH, HASH_LEAST, NUMBER_MOST))
			strip_suffix(pod, &length, DIGITS, SCHEDULE_LEAST, NUMBER_MOST);
		return length;
	}
	if (length == GENERATED_MOST &&
	    strspn(pod + length - RANDOM_LENGTH, RANDOM) == RANDOM_LENGTH)
		return strip_cut_stem(pod);
	strip_suffix(pod, &length, DIGITS, 1, NUMBER_MOST);
	return length;
}
