/* --help and --list-columns, made from the tables of commands, options and columns. */
#pragma once

#include <stdio.h>

#include "cli/options/options.h"

void help_print(FILE *stream, enum command_id id, bool all);
void help_list_columns(FILE *stream);
