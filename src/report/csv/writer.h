/* RFC 4180. The same code writes the header and the records: first each key, later its value. */
#pragma once

#include "report/report.h"

struct csv_writer {
	struct field_writer fields;
	FILE *stream;
	const char *prefix; /* of the keys */
	bool header, begun;
};

/* It writes keys until `header` is cleared. */
struct csv_writer csv_writer_begin(FILE *stream);
void csv_writer_end_line(struct csv_writer *csv);
