// Builds the page from its data, and connects the parts.
"use strict";

function buildPage()
{
    // The last block: a page that was cut short has none.
    if (!document.getElementById("data-end")) {
        document.body.replaceChildren("This report is incomplete: the file was cut short.");
        return;
    }
    document.querySelector("main")?.removeAttribute("hidden");
    const [summary] = readBlock("summary");
    const victims = readBlock("victims"), histograms = readBlock("histograms");
    const waits = readBlock("waits").sort((a, b) => b.delay_ns - a.delay_ns);
    showVerdict(summary, victims[0]);
    showFigures(summary, histograms[0]);
    showCulprits(summary, readBlock("culprits"));
    showCoverage(summary, waits, readBlock("end")[0].every_slice);

    /** @type {Timeline} */
    const timeline = new Timeline(summary, waits, {
        selected : wait => {
            showWait(summary, wait);
            markSelected(wait);
        },
        moved : () => heatMap.chart.redraw(false),
    });
    const heatMap = new HeatMap(summary, timeline);
    const markSelected = listLongest(timeline);
    showVictims(summary, victims, timeline);

    const ofWorst = histograms.findIndex(({name}) => name === victims[0]?.name);
    showHistogram(summary, histograms, 0);
    showHistogram(summary, histograms, ofWorst < 0 ? Math.min(1, histograms.length - 1) : ofWorst);

    timeline.zoomTo(0, timeline.spanNs);
    const first = waits.find(({serial}) => serial === victims[0]?.serial) ?? waits[0];
    if (first)
        timeline.reveal(first);
    else
        byId("inspector").hidden = true;

    matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", () => {
        colourCache.clear();
        allCharts.forEach(chart => chart.redraw(false));
    });
}

document.addEventListener("DOMContentLoaded", buildPage);
