#include "named.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <sys/stat.h>

#include "backend/cgroup/names/names.h"

static void describe(const struct naming *naming, bool retry, char *text, size_t size)
{
	size_t length = (size_t)snprintf(text, size, "%s", naming ? naming->title : "plain");

	for (int i = 0; naming && i < LABEL_COUNT; i++)
		length += (size_t)snprintf(text + length, size - length, "|%s",
					   naming->labels[i] ? naming->labels[i] : "");
	snprintf(text + length, size - length, "%s", retry ? ", retry" : "");
}

void named_check(const char *path, const char *expected, const char *file, int line)
{
	autofree char *parts = xstrdup(path);
	struct tree tree = { 0 };
	struct error error;
	char text[8192];
	uint64_t id = 0;

	mkdir("host", 0755);
	struct names *names = names_new("host", &error);

	names_begin(names);
	for (char *rest = parts; rest; id++) {
		const struct change change = { CHANGE_PUT, id + 1, id, strsep(&rest, "/"), NULL };
		bool retry = false;

		assert_true(tree_change(&tree, &change, 1));
		struct node *node = tree_find(&tree, change.id);

		if (names_apply_to(node))
			node->naming = names_resolve(names, node, &retry);
		describe(node->naming, retry, text, sizeof(text));
	}
	names_free(names);
	tree_clear(&tree);
	_assert_string_equal(text, expected, file, line);
}
