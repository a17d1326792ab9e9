// Chooses an axis' labels for what is in view, and for the room that there is.
"use strict";

const LETTER = 7; // about its width, in pixels
const LINE = 15;
const NARROW = 420;
const FRAME = 70; // what a chart gives to the other axis

// `spec` is the axis as the page describes it. `view` is how plotly has it now.
function ticksFor(chart, name, spec, view = {}) {
  const across = name === "xaxis";
  const room = (across ? chart.clientWidth : chart.clientHeight) - FRAME;
  const [low, high] = [...(view.range ?? [-Infinity, Infinity])].sort((a, b) => a - b);
  if (spec.ticktext) return namedTicks(spec, low, high, room, across, chart.clientWidth < NARROW);
  if (spec.type === "log") return logTicks(high - low, room / (across ? 4 * LINE : 2 * LINE));
  return spec.dtick ? { tickmode: view.autorange === false ? "auto" : "linear", dtick: spec.dtick } : {};
}

// Plotly's own choice labels every digit of a decade, and those run together.
function logTicks(decades, most) {
  if (decades < 1 || decades === Infinity) return { tickmode: "auto" };
  return { tickmode: "linear", tick0: 0, dtick: 2 * decades < most ? "D2" : Math.ceil(decades / most) };
}

function namedTicks(spec, low, high, room, across, narrow) {
  const inView = [...spec.tickvals.keys()].filter((at) => low <= spec.tickvals[at] && spec.tickvals[at] <= high);
  const width = (names) => LETTER * (1 + Math.max(0, ...inView.map((at) => names[at].length)));
  const crowded = (names) => width(names) * inView.length > room;
  const names = spec.brief && (across ? crowded(spec.ticktext) : narrow) ? spec.brief : spec.ticktext;
  // Names turn upright, since each is needed. Times stay level, and the reader fills in the rest.
  const upright = across && Boolean(spec.brief) && crowded(names);
  const size = across && !upright ? width(names) + (spec.brief ? 0 : 3 * LETTER) : LINE;
  const step = Math.ceil((inView.length * size) / room);
  const shown = inView.filter((_, n) => n % step === Math.floor(Math.min(step, inView.length) / 2) % step);
  return {
    tickmode: "array",
    tickvals: shown.map((at) => spec.tickvals[at]),
    ticktext: shown.map((at) => names[at]),
    tickangle: upright ? -90 : 0,
  };
}

function relabel(chart) {
  const changes = {};
  for (const name of ["xaxis", "yaxis"]) {
    const view = chart.layout[name] ?? {};
    const ticks = Object.entries(ticksFor(chart, name, chart.axes[name] ?? {}, view));
    if (ticks.every(([key, value]) => `${view[key]}` === `${value}`)) continue;
    for (const [key, value] of ticks) changes[`${name}.${key}`] = value;
  }
  if (Object.keys(changes).length) Plotly.relayout(chart, changes);
}
