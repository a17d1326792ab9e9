// Plotly draws in pixels, so the page takes the paper's width before the browser lays it out.
"use strict";

function onPaper(printing) {
  if (document.body.classList.contains("paper") === printing) return;
  document.body.classList.toggle("paper", printing);
  dispatchEvent(new Event("paper"));
  for (const details of document.querySelectorAll("details")) {
    if (printing) details.wasOpen = details.open;
    details.open = printing || details.wasOpen;
  }
  for (const table of document.querySelectorAll(".scroll > table")) {
    table.style.zoom = "";
    if (printing) table.style.zoom = Math.min(1, table.parentNode.clientWidth / table.offsetWidth);
  }
  for (const chart of document.querySelectorAll(".chart")) {
    if (chart.data) Plotly.relayout(chart, { width: null, height: null, autosize: true });
    else drawn(chart);
  }
}

// Chromium goes back to the screen's media for a moment as it prints, and counts the pages then.
let isPrinting = false;
addEventListener("beforeprint", () => onPaper((isPrinting = true)));
addEventListener("afterprint", () => onPaper((isPrinting = false)));
matchMedia("print").addEventListener("change", (media) => onPaper(isPrinting || media.matches));
