/*
 * Serves an exporter at /metrics, so that no client can stall the loop or grow the process.
 *
 * - A connection carries one request, and has a deadline and a limit on bytes.
 * - Past a limit the oldest connection goes, so those who hold on cannot lock a scraper out.
 * - A page is written, and compressed, once for each sample, however many ask for it.
 */
#pragma once

#include "report/prometheus/exporter.h"

struct event_base;
struct http;

/* Owns the listening socket from here on. The exporter has had a sample, and outlives this. */
struct http *http_new(struct event_base *loop, int socket, const struct exporter *exporter);
/* The exporter has changed. */
void http_refresh(struct http *http);
/* Takes NULL. */
void http_free(struct http *http);
