#include "sample/metric/formula.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>

#include "sample/schema.h"

struct formula_parser {
	struct formula *formula;
	const char *at;
};

static void add_step(struct formula *formula, struct formula_step step)
{
	assert(formula->step_count < FORMULA_STEPS);
	formula->steps[formula->step_count++] = step;
}

/* Steps over the next character if it is one of `symbols`. */
static bool accept_symbol(struct formula_parser *parser, const char *symbols)
{
	parser->at += strspn(parser->at, " ");
	if (!*parser->at || !strchr(symbols, *parser->at))
		return false;
	parser->at++;
	return true;
}

static int find_operand(struct formula *formula, const char *word)
{
	if (!strcmp(word, "seconds"))
		return OPERAND_SECONDS;
	for (int number = 0; number < NUMBER_COUNT; number++)
		if (!strcmp(word, schema_numbers[number].name)) {
			formula->numbers |= UINT64_C(1) << number;
			return OPERAND_NUMBERS + number;
		}
	for (int event = 0; event < formula->event_count; event++)
		if (!strcmp(word, formula->events[event]))
			return event;
	assert(formula->event_count < FORMULA_EVENTS);
	memcpy(formula->events[formula->event_count], word, FORMULA_WORD_SIZE);
	return formula->event_count++;
}

static void parse_word(struct formula_parser *parser)
{
	const size_t length = strcspn(parser->at, " ()?");
	struct formula_step step = { .kind = STEP_NUMBER };
	char word[FORMULA_WORD_SIZE] = "";

	assert(length > 0 && length < sizeof(word));
	memcpy(word, parser->at, length);
	parser->at += length;
	if (isdigit((unsigned char)*word)) {
		step.number = strtod(word, NULL);
	} else {
		step.kind = STEP_OPERAND;
		step.operand = find_operand(parser->formula, word);
		if (accept_symbol(parser, "?"))
			parser->formula->corrections |= 1U << step.operand;
	}
	add_step(parser->formula, step);
}

static bool has_count_since(const struct formula *formula, int first)
{
	for (int i = first; i < formula->step_count; i++)
		if (formula->steps[i].kind == STEP_OPERAND &&
		    formula->steps[i].operand != OPERAND_SECONDS)
			return true;
	return false;
}

/* Parses the operators of that precedence and above: 0 is + and -, 1 is * and /, 2 is none. */
// NOLINTNEXTLINE(misc-no-recursion): only as deep as the table's parentheses.
static void parse_expression(struct formula_parser *parser, int precedence)
{
	static const char *const operators[] = { "+-", "*/" };

	if (precedence == ARRAY_SIZE(operators)) {
		if (!accept_symbol(parser, "(")) {
			parse_word(parser);
			return;
		}
		parse_expression(parser, 0);
		assert(*parser->at == ')');
		parser->at++;
		return;
	}
	parse_expression(parser, precedence + 1);
	while (accept_symbol(parser, operators[precedence])) {
		struct formula_step step = { .kind = (enum step_kind)parser->at[-1] };
		const int first = parser->formula->step_count;

		parse_expression(parser, precedence + 1);
		if (step.kind == STEP_DIVIDE && has_count_since(parser->formula, first))
			step.kind = STEP_DIVIDE_BY_COUNT;
		add_step(parser->formula, step);
	}
}

void formula_parse(struct formula *formula, const char *text)
{
	struct formula_parser parser = { formula, text };

	*formula = (struct formula){ 0 };
	parse_expression(&parser, 0);
	assert(!*parser.at);
}

static double apply_operator(enum step_kind kind, double left, double right)
{
	switch (kind) {
	case STEP_ADD:
		return left + right;
	case STEP_SUBTRACT:
		return left - right;
	case STEP_MULTIPLY:
		return left * right;
	case STEP_DIVIDE_BY_COUNT:
		return right >= LEAST_DENOMINATOR ? left / right : NAN;
	default:
		return right > 0 ? left / right : NAN;
	}
}

double formula_evaluate(const struct formula *formula, const double operands[OPERAND_COUNT])
{
	double stack[FORMULA_STEPS];
	int depth = 0;

	for (int i = 0; i < formula->step_count; i++) {
		const struct formula_step *step = &formula->steps[i];

		if (step->kind == STEP_NUMBER) {
			stack[depth++] = step->number;
		} else if (step->kind == STEP_OPERAND) {
			stack[depth++] = operands[step->operand];
		} else {
			assert(depth >= 2);
			depth--;
			stack[depth - 1] =
				apply_operator(step->kind, stack[depth - 1], stack[depth]);
		}
	}
	return depth ? stack[0] : NAN;
}
