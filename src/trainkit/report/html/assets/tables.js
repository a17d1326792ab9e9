// Sorts each leaderboard, and lays out only as many of its rows as have been asked for.
"use strict";

const MORE_ROWS = 200;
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

for (const board of document.querySelectorAll(".leaderboard")) {
  const body = board.querySelector("tbody");
  const headings = board.querySelectorAll("th");
  const more = board.querySelector(".more");
  const ranked = [...body.rows];
  let rows = ranked;
  let shown = ranked.filter((row) => !row.hidden).length;

  const show = () => {
    body.replaceChildren(...rows.slice(0, shown));
    for (const row of body.rows) row.hidden = false;
    more.hidden = shown >= rows.length;
    more.textContent = `Show more (${(rows.length - shown).toLocaleString("en")} left)`;
  };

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
