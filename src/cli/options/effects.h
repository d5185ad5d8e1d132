/*
 * Warns of options that a command accepts but that cannot take effect beside the others. They are
 * not refused, since scripts and units that pass them must keep running. An option that asks for
 * what is so already, like --ascii with JSON, has taken effect.
 */
#pragma once

#include "cli/options/table.h"

struct given_option {
	const struct option_info *info;
	const char *value;
};

typedef VEC(struct given_option) given_list;

/* `options` have passed every check. */
void option_effects_warn(const struct options *options, const given_list *given);
