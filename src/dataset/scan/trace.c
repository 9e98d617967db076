#include "dataset/scan/trace.h"

static pgw_event window_event(const pgw_scan_trace *self, const char *name)
{
    pgw_event event = pgw_page_event(name, self->scan->selection.kind, self->scan->window[0]->index,
                                     0, self->window_ns);

    event.pages = self->scan->count;
    return event;
}

void pgw_trace_step_begin(pgw_scan_trace *self)
{
    if (!self->pass_ns && self->scan->info->engine->trace)
        self->pass_ns = now_ns();
}

void pgw_trace_window_begin(pgw_scan_trace *self, pgw_stream stream)
{
    if (!self->pass_ns || self->scan->count == 0)
        return;
    self->window_ns = now_ns();
    if (self->scan->on_device)
        self->timer = pgw_timer_start(self->scan->info->engine->tier, stream,
                                      window_event(self, "device compute"));
}

void pgw_trace_window_end(pgw_scan_trace *self, pgw_stream stream)
{
    pgw_engine *engine = self->scan->info->engine;

    if (!self->window_ns)
        return;
    if (self->timer)
        pgw_timer_stop(engine->tier, stream, self->timer);
    pgw_trace_apart(engine->trace, window_event(self, "compute"));
    self->timer = NULL;
    self->window_ns = 0;
}

void pgw_trace_pass_end(pgw_scan_trace *self)
{
    if (!self->pass_ns)
        return;

    pgw_event event = pgw_page_event("pass", self->scan->selection.kind, 0, 0, self->pass_ns);

    event.pages = 0;
    pgw_trace_apart(self->scan->info->engine->trace, event);
    self->pass_ns = 0;
}
