/*
 * A metric's formula, parsed. It is written as in perf's pmu-events tables: numbers, + - * / with a
 * space on each side, and parentheses. Any other word is an event, spelled as -e reports it, or:
 *
 *   cpu_ns, switches   or any other of the schema's plain numbers: the cgroup's
 *   counted_ns         the CPU time in which the formula's events were counted together
 *   seconds            the same share of the interval
 *
 * A '?' after an event says that it is a small correction, which may stay at zero on a sound PMU.
 */
#pragma once

#include "sample/counts.h"

enum {
	FORMULA_EVENTS = 8,
	FORMULA_STEPS = 48,
	FORMULA_WORD_SIZE = 24,
	/* Below this, a count in a denominator makes a ratio noise. */
	LEAST_DENOMINATOR = 10000,
};

/* Where a formula takes its values from: its events in order, then the schema's numbers. */
enum operand {
	OPERAND_NUMBERS = FORMULA_EVENTS,
	OPERAND_COUNTED_NS = OPERAND_NUMBERS + NUMBER_COUNTED_NS,
	OPERAND_SECONDS = OPERAND_NUMBERS + NUMBER_COUNT,
	OPERAND_COUNT
};

enum step_kind {
	STEP_NUMBER,
	STEP_OPERAND,
	STEP_DIVIDE_BY_COUNT,
	STEP_ADD = '+',
	STEP_SUBTRACT = '-',
	STEP_MULTIPLY = '*',
	STEP_DIVIDE = '/',
};

struct formula_step {
	enum step_kind kind;
	int operand;
	double number;
};

struct formula {
	int event_count, step_count;
	char events[FORMULA_EVENTS][FORMULA_WORD_SIZE];
	uint32_t corrections; /* a bit for each event that has a '?' */
	uint64_t numbers;     /* a bit for each of the schema's numbers that it uses */
	struct formula_step steps[FORMULA_STEPS]; /* in postfix order */
};

/* `text` is from the metric table, so a fault in it is an assertion's. */
void formula_parse(struct formula *formula, const char *text);
/* NaN if an operand that it uses is, or if a count that it divides by is too small. */
double formula_evaluate(const struct formula *formula, const double operands[OPERAND_COUNT]);
