/* An iterator's part in the trace: its passes, and the time for which its caller has each window.
 */
#include "dataset/iter.h"

static pgw_event window_event(const pgw_iter *iter, const char *name)
{
    pgw_event event = pgw_page_event(name, iter->selection.kind, iter->window[0]->index, 0,
                                     iter->traced.window_ns);

    event.pages = iter->count;
    return event;
}

void pgw_trace_step_begin(pgw_iter *iter)
{
    if (!iter->traced.pass_ns)
        iter->traced.pass_ns = now_ns();
}

void pgw_trace_window_begin(pgw_iter *iter)
{
    iter->traced.window_ns = now_ns();
    if (iter->on_device)
        iter->traced.timer =
            pgw_timer_start(iter->dataset->info.engine->tier, iter->device_window.stream,
                            window_event(iter, "device compute"));
}

void pgw_trace_window_end(pgw_iter *iter)
{
    pgw_engine *engine = iter->dataset->info.engine;

    if (iter->traced.timer)
        pgw_timer_stop(engine->tier, iter->device_window.stream, iter->traced.timer);
    pgw_trace_apart(engine->trace, window_event(iter, "compute"));
    iter->traced.timer = NULL;
    iter->traced.window_ns = 0;
}

void pgw_trace_pass_end(pgw_iter *iter)
{
    pgw_event event = pgw_page_event("pass", iter->selection.kind, 0, 0, iter->traced.pass_ns);

    event.pages = 0;
    pgw_trace_apart(iter->dataset->info.engine->trace, event);
    iter->traced.pass_ns = 0;
}
