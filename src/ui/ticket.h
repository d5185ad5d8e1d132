/* What a snapshot has below its table, so that it can stand alone in a ticket. */
#pragma once

#include <stdio.h>

#include "ui/state.h"

/* The selection's verdict, its history and graphs, and what could not be measured. */
void ticket_write(FILE *stream, const struct state *state);
