/* The stack events that count time blocked: STACK_EVENT_OFF_CPU, alone or with ":PART" after it. */
#pragma once

#include "base/text.h"
#include "sample/sample.h"

/* The parts of the budget in which a thread is blocked. */
#define BLOCKED_PARTS \
	(PART_BIT(PART_MEMORY) | PART_BIT(PART_IO) | PART_BIT(PART_LOCK) | PART_BIT(PART_SLEEP))

/* Takes NULL. */
static inline bool stack_event_is_off_cpu(const char *event)
{
	return event && (text_equal(event, STACK_EVENT_OFF_CPU) ||
			 text_starts_with(event, STACK_EVENT_OFF_CPU ":"));
}

/* What a stack's count is of. */
static inline const char *stack_event_unit(const char *event)
{
	return stack_event_is_off_cpu(event) ? "microseconds" : "samples";
}
