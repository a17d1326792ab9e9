// Sorts each leaderboard, opens its rows, and lays out only as many as have been asked for.
"use strict";

const MORE_ROWS = 200;
const PRINTED_ROWS = 1000;
const collator = new Intl.Collator("en", { numeric: true });

function sortKey(cell) {
  const text = (cell.dataset.value ?? cell.textContent).trim();
  return { text, number: text === "" ? NaN : Number(text) };
}

// Numbers come before words and blanks come last, in either direction.
function compareKeys(a, b, direction) {
  return (
    (a.text === "") - (b.text === "") ||
    isNaN(a.number) - isNaN(b.number) ||
    direction * (isNaN(a.number) ? collator.compare(a.text, b.text) : a.number - b.number)
  );
}

async function unpacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).text()).split("\0");
}

for (const board of document.querySelectorAll(".leaderboard")) {
  const body = board.querySelector("tbody");
  const headings = board.querySelectorAll("th");
  const more = board.querySelector(".more");
  const ranked = [...body.rows];
  let rows = ranked;
  let shown = ranked.filter((row) => !row.hidden).length;

  let details = null;
  const opened = new Map();

  const show = () => {
    const count = Math.max(shown, document.body.classList.contains("paper") ? PRINTED_ROWS : 0);
    body.replaceChildren(...rows.slice(0, count).flatMap((row) => [row, opened.get(row) ?? []].flat()));
    for (const row of body.rows) row.hidden = false;
    more.hidden = count >= rows.length;
    more.textContent = `Show more (${(rows.length - count).toLocaleString("en")} left)`;
  };

  const toggle = async (row) => {
    const html = (await (details ??= unpacked(board.querySelector(":scope > script").textContent)))[ranked.indexOf(row)];
    row.querySelector("button").ariaExpanded = !opened.has(row);
    if (opened.has(row)) {
      opened.get(row).querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
      opened.get(row).remove();
      opened.delete(row);
      return;
    }
    row.insertAdjacentHTML("afterend", `<tr class="opened"><td colspan="${headings.length}"><div>${html}</div></td></tr>`);
    opened.set(row, row.nextElementSibling);
    opened.get(row).querySelectorAll(".chart").forEach(drawn);
  };

  body.addEventListener("click", ({ target }) => {
    const row = target.closest("tr");
    if (ranked.includes(row)) toggle(row);
  });
  addEventListener("paper", show);
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      rows = ranked
        .map((row) => ({ row, ...sortKey(row.cells[column]) }))
        .sort((a, b) => compareKeys(a, b, direction))
        .map(({ row }) => row);
      show();
    });
  });
  more.addEventListener("click", () => {
    shown += MORE_ROWS;
    show();
  });
  headings[0].setAttribute("aria-sort", "ascending");
  show();
}
