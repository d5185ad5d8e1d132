/*
 * Structs to and from JSON, by their schema. One struct is an object of values; an array
 * of them is an object of equally long columns, which is smaller and cheaper to parse than rows.
 * A field that is zero or NULL throughout is left out, unless it is required.
 */
#pragma once

#include "sample/codec/codec.h"
#include "sample/schema.h"

/* `env` says which slots of a struct counts are in use. It may be NULL where there is none. */
void fields_write(const struct schema *schema, const void *item, const struct env *env,
		  json_t *object);
/* Adds the list to `parent` under the schema's name, unless it is empty. */
int fields_write_list(const struct schema *schema, const void *vec, const struct env *env,
		      json_t *parent, struct error *error);
/* Both fill what is zeroed. After a failure, the caller frees what was read so far. */
int fields_read(const struct schema *schema, const json_t *object, const struct env *env,
		void *item, struct error *error);
int fields_read_list(const struct schema *schema, const json_t *parent, const struct env *env,
		     void *vec, struct error *error);
