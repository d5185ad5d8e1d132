/*
 * Human names for cgroups, from their paths and from runtimes' local files. No file, whoever owns
 * it and whatever it is, can make a call here use much memory or, short of a hung network file
 * system, block.
 */
#pragma once

#include "base/error.h"
#include "sample/cgroup/tree.h"

struct names;

/* `host_root` is where the host's files are: "/" but in a debug container. */
struct names *names_new(const char *host_root, struct error *error);
void names_free(struct names *names);
/* Whether a name is worth looking for. Cheap: it reads no file. */
bool names_apply_to(const struct node *node);
/* Whether its runtime can rename a container while it runs. */
bool names_can_change(const struct naming *naming);
/* Whether containers go unnamed because this process is in one, and was given no host root. */
bool names_lack_host_root(const struct names *names);
/* Starts a round of look-ups, in which each listing or shared file is read at most once. */
void names_begin(struct names *names);
/* An allocated name, or NULL. `retry` tells whether a file that comes later may improve on it. */
struct naming *names_resolve(struct names *names, const struct node *node, bool *retry);
/* Allocated: the name in the host's passwd file, else the number. */
char *names_user(struct names *names, uint32_t uid);
