/* pagewood predict */
#include "classes.h"
#include "cli.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct printer {
    pgw_emitter json; /* its file takes the plain lines too */
    const char *path; /* NULL for standard output */
    uint32_t outputs;
    class_names names;
    bool terminal;
} printer;

static pgw_status print_lines(void *context, uint64_t base_row, uint32_t rows, const float *values,
                              pgw_error *error)
{
    printer *out = context;
    char text[1 << 16];
    char *end = text;

    (void)base_row;
    for (uint32_t row = 0; row < rows; row++) {
        for (uint32_t output = 1; output <= out->outputs; output++) {
            if (end > text + sizeof text - DECIMAL_BYTES) {
                fwrite(text, 1, (size_t)(end - text), out->json.file);
                end = text;
            }
            end = decimal_float(end, *values++);
            *end++ = output < out->outputs ? ',' : '\n';
        }
    }
    fwrite(text, 1, (size_t)(end - text), out->json.file);
    return check_written(out->json.file, out->path, error);
}

static pgw_status emit_rows(void *context, uint64_t base_row, uint32_t rows, const float *values,
                            pgw_error *error)
{
    printer *out = context;

    (void)base_row;
    for (uint32_t row = 0; row < rows; row++) {
        if (out->outputs > 1)
            pgw_emit_open(&out->json, NULL, '[');
        for (uint32_t output = 0; output < out->outputs; output++)
            emit_float(&out->json, NULL, *values++);
        if (out->outputs > 1)
            pgw_emit_close(&out->json, ']');
    }
    return check_written(out->json.file, out->path, error);
}

static pgw_status print_classes(void *context, uint64_t base_row, uint32_t rows,
                                const float *values, pgw_error *error)
{
    printer *out = context;

    (void)base_row;
    for (uint32_t row = 0; row < rows; row++, values += out->outputs) {
        figure number;
        const char *name = likeliest_class(&out->names, values, out->outputs, &number);

        if (!out->names.by_margins && !(values[0] >= 0 && values[0] <= 1))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "--classes needs probabilities, and this model predicts %g", values[0]);
        if (out->json.depth) {
            pgw_emit_text(&out->json, NULL, name);
            continue;
        }
        if (out->terminal)
            print_escaped(out->json.file, name);
        else
            print_csv_field(out->json.file, name);
        putc_unlocked('\n', out->json.file);
    }
    return check_written(out->json.file, out->path, error);
}

static pgw_status predict(cli_job *job, FILE *file, const char *path, pgw_error *error)
{
    bool classes = job->options.classes;
    class_names names = name_classes(job->model);
    bool margins = job->options.margins || (classes && names.by_margins);
    printer out = {.json.file = file,
                   .path = path,
                   .outputs = pgw_prediction_width(job->model, margins),
                   .names = names,
                   .terminal = isatty(fileno(file))};
    pgw_predict_options options = {margins, classes ? print_classes : print_lines, &out,
                                   .no_base_margin = job->options.train.no_base_margin};

    if (out.terminal)
        console_disable_bar();
    if (!job->options.json)
        return predict_in_order(job, &options, error);

    pgw_emit_open(&out.json, NULL, '{');
    emit_integer(&out.json, "rows", pgw_dataset_info(job->dataset)->all_rows);
    pgw_emit_open(&out.json, "classes", '[');
    for (uint32_t code = 0; class_name(&out.names, code); code++)
        pgw_emit_text(&out.json, NULL, class_name(&out.names, code));
    pgw_emit_close(&out.json, ']');
    pgw_emit_open(&out.json, "predictions", '[');
    options.on_rows = classes ? print_classes : emit_rows;
    PGW_TRY(predict_in_order(job, &options, error));
    pgw_emit_close(&out.json, ']');
    pgw_emit_close(&out.json, '}');
    return PGW_OK;
}

static bool is_empty_file(FILE *file)
{
    struct stat status;

    return fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0;
}

static pgw_status predict_to_file(void *job, FILE *file, const char *path, pgw_error *error)
{
    /* /dev/stdout may add to a file of the user's, which does not thereby become ours. */
    bool whole_file = is_empty_file(file);

    PGW_TRY(predict(job, file, path, error));
    PGW_TRY(check_written(file, path, error));
    if (whole_file)
        mark_predictions(file);
    return PGW_OK;
}

pgw_status run_predict(cli_job *job, pgw_error *error)
{
    const cli_options *options = &job->options;
    char **data = options->arguments.items + 1;
    bool to_file =
        options->output && strcmp(options->output, "-") != 0 && pgw_rank(job->engine) == 0;

    if (options->classes && options->margins)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--classes and --margins exclude each other");
    PGW_TRY(check_view_options(options, error));
    PGW_TRY(check_data(data, error));
    if (to_file)
        PGW_TRY(check_predictions_output(options, error));
    PGW_TRY(pgw_model_load(job->engine, options->arguments.items[0], &job->model, error));
    PGW_TRY(pgw_ranks_compare_models(job->engine, job->model, error));
    if (options->classes && strcmp(pgw_model_objective(job->model), "reg:quantileerror") == 0)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "--classes needs probabilities, and this model predicts quantiles");
    PGW_TRY(open_data_for_model(job, error));
    if (!to_file)
        return predict(job, stdout, NULL, error);
    /* Reading the data may have taken long. */
    PGW_TRY(check_predictions_output(options, error));
    return pgw_output_write(options->output, predict_to_file, job, error);
}
