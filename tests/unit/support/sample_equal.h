/* Compares samples field by field, without the codec, as cmocka assertions. */
#pragma once

#include "sample/schema.h"

/* The bytes that it takes in its struct. */
size_t field_size(const struct field *field);
/* Everything but the changes to the tree, the warnings and the gap. */
void assert_same_counts(const struct sample *a, const struct sample *b);
void assert_same_sample(const struct sample *a, const struct sample *b);
