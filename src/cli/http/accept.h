/* Chooses the form of /metrics from a request's Accept and Accept-Encoding (RFC 9110, 12.5). */
#pragma once

#include "report/prometheus/exporter.h"

struct evkeyvalq;

struct representation {
	enum dialect dialect;
	bool gzip;
	char content_type[96];
};

/* A client that accepts nothing on offer gets plain text, which helps it more than an error. */
struct representation http_accept(const struct evkeyvalq *headers);
