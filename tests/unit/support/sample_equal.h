/* Compares samples field by field, without the codec, as cmocka assertions. */
#pragma once

#include "sample/sample.h"

/* Everything but the changes to the tree, the warnings and the gap. */
void assert_same_figures(const struct sample *a, const struct sample *b);
void assert_same_sample(const struct sample *a, const struct sample *b);
