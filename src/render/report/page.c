#include "render/report/page.h"

#include "render/check.h"
#include "render/report/data.h"

#include "report.css.h"
#include "report.html.h"
#include "report_charts.js.h"
#include "report_lanes.js.h"
#include "report_main.js.h"
#include "report_panels.js.h"
#include "report_shared.js.h"
#include "report_timeline.js.h"
#include "uPlot.LICENSE.h"
#include "uPlot.iife.min.js.h"
#include "uPlot.min.css.h"

#define POLICY(rules) "<meta http-equiv=\"Content-Security-Policy\" content=\"" rules "\">\n"

static void put_element(struct out *out, const char *tag, const unsigned char *content)
{
    out_printf(out, "<%s>\n%s</%s>\n", tag, (const char *)content, tag);
}

/* The first policy forbids every request. The second forbids any script after our own. */
static void put_head(struct out *out)
{
    static const unsigned char *const scripts[] = {
        uPlot_iife_min_js,  report_shared_js, report_charts_js, report_lanes_js,
        report_timeline_js, report_panels_js, report_main_js};
    out_text(out, "<head>\n<meta charset=\"utf-8\">\n");
    out_text(out, POLICY("default-src 'none'; script-src 'unsafe-inline'; "
                         "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
                         "form-action 'none'; require-trusted-types-for 'script'"));
    out_text(out, "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<link rel=\"icon\" href=\"data:,\">\n<title>schedwhy report</title>\n");
    out_printf(out, "<!-- The charts are drawn with uPlot.\n\n%s\n-->\n",
               (const char *)uPlot_LICENSE);
    put_element(out, "style", uPlot_min_css);
    put_element(out, "style", report_css);
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        put_element(out, "script", scripts[i]);
    out_text(out, POLICY("script-src 'none'") "</head>\n");
}

/* Mail and ticket previews run no scripts, so they get the screen that `check` prints. */
static void put_fallback(struct out *out, const struct report *report,
                         const struct page_context *context)
{
    struct out *screen = out_to_memory();
    render_check(screen, report->check,
                 &(struct check_layout){.source = context->source, .caveats = context->caveats});
    char *text = out_take_text(screen);
    out_text(out, "<noscript><p>The charts need JavaScript.</p><pre>");
    for (const char *at = text; *at; at++) {
        if (*at == '<' || *at == '&')
            out_text(out, *at == '<' ? "&lt;" : "&amp;");
        else
            out_char(out, *at);
    }
    out_text(out, "</pre></noscript>\n");
    free(text);
}

void render_report(struct out *out, const struct report *report, const struct page_context *context)
{
    out_text(out, "<!doctype html>\n<html lang=\"en\">\n");
    put_head(out);
    out_text(out, "<body>\n");
    put_fallback(out, report, context);
    out_text(out, (const char *)report_html);
    report_findings_data(out, report, context);
    report_timeline_data(out, report);
    out_text(out, "</body>\n</html>\n");
}
