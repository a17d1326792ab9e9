// Draws each chart as it nears the screen. All that plotly is given passes through `inert`.
"use strict";

const AXIS = {
  automargin: true,
  ticks: "",
  ticklabeloverflow: "allow",
  ticklabelstandoff: 4,
  gridcolor: "#edf0f4",
  zeroline: false,
  zerolinecolor: "#8a93a0",
  exponentformat: "power",
  minexponent: 5,
  separatethousands: true,
  hoverformat: ".4~g",
  title: { standoff: 8, font: { size: 12 } },
};

const THEME = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5b6573" },
    margin: { l: 8, r: 12, t: 12, b: 8 },
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1.04, yanchor: "bottom" },
    hoverlabel: { bgcolor: "white", bordercolor: "#d5dae1", font: { color: "#1d2530" } },
    // A finger that drags over a chart means to scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: AXIS,
    yaxis: AXIS,
  },
};

const OPTIONS = { responsive: true, displayModeBar: false };

// Plotly obeys tags and entities in any label. Only our hover templates may hold them.
function inert(value, key) {
  if (typeof value === "string" && key !== "hovertemplate") {
    return value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  }
  if (Array.isArray(value)) return value.map((item) => inert(item));
  if (value === null || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, inert(item, name)]));
}

function draw(chart, json) {
  const { data, layout } = inert(JSON.parse(json));
  const isNew = !chart.data;
  chart.axes = structuredClone({ xaxis: layout.xaxis, yaxis: layout.yaxis });
  for (const [name, spec] of Object.entries(chart.axes)) {
    if (spec) Object.assign(layout[name], ticksFor(chart, name, spec));
  }
  Plotly.react(chart, data, { ...layout, template: THEME }, OPTIONS);
  relabel(chart);
  if (!isNew) return;
  chart.on("plotly_restyle", () => relabel(chart));
  // Not after its own change, which could go back and forth as labels take and give room.
  chart.on("plotly_relayout", (change) => /\.tick/.test(Object.keys(change)) || relabel(chart));
}

function drawn(chart) {
  if (!chart.data) draw(chart, chart.nextElementSibling.textContent);
  return chart;
}

const watcher = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && drawn(entry.target)),
  { rootMargin: "400px" },
);
document.querySelectorAll(".chart").forEach((chart) => watcher.observe(chart));

// A sweep's legend is a checkbox for each rank, shared by its curves.
for (const box of document.querySelectorAll(".legend input")) {
  box.addEventListener("change", () => {
    for (const chart of box.closest(".overlay").querySelectorAll(".chart")) {
      const rank = Number(box.value);
      const traces = drawn(chart).data.flatMap((trace, at) => (trace.meta === rank ? [at] : []));
      Plotly.restyle(chart, { visible: box.checked }, traces);
    }
  });
}

for (const menu of document.querySelectorAll("figure select")) {
  menu.addEventListener("change", () => {
    draw(menu.closest("figure").querySelector(".chart"), menu.selectedOptions[0].dataset.chart);
  });
}
