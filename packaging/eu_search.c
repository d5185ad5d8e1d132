/*
 * Debian 13's libelf.a and libdw.a call these private functions of elfutils, which it leaves out of
 * both. They wrap tsearch(3) with a lock that a single thread does not need. This file is linked
 * last, from an archive, so a libelf.a that has its own keeps them.
 */
#include <search.h>
#include <stddef.h>

/* The tree is elfutils' search_tree, whose first member is the root. */
void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, __free_fn_t free_node);
void eu_tdestroy(void **root, __free_fn_t free_node);
void *eu_tsearch(const void *key, void **root, __compar_fn_t compare);
void *eu_tfind(const void *key, void **root, __compar_fn_t compare);
void *eu_tdelete(const void *key, void **root, __compar_fn_t compare);

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, __free_fn_t free_node)
{
	eu_tdestroy(root, free_node);
}

void eu_tdestroy(void **root, __free_fn_t free_node)
{
	tdestroy(*root, free_node);
	*root = NULL;
}

void *eu_tsearch(const void *key, void **root, __compar_fn_t compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, __compar_fn_t compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, __compar_fn_t compare)
{
	return tdelete(key, root, compare);
}
