"use strict";

// Sorting: figures start with the largest, and a second click turns the order round.
for (const table of document.querySelectorAll("table.sortable")) {
  const headers = [...table.tHead.rows[0].cells];
  const rows = [...table.tBodies[0].rows];
  headers.forEach((header, column) => {
    if (!header.textContent) return;
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    const numeric = header.classList.contains("n");
    header.addEventListener("click", () => {
      const was = header.getAttribute("aria-sort");
      const descending = was ? was === "ascending" : numeric && column > 0;
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", descending ? "descending" : "ascending");
      const compare = (a, b) =>
        numeric ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
      const sign = descending ? -1 : 1;
      table.tBodies[0].append(
        ...[...rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column])),
      );
    });
  });
}

for (const filter of document.querySelectorAll("input.filter")) {
  filter.hidden = false;
  filter.addEventListener("input", () => {
    const wanted = filter.value.toLowerCase();
    for (const row of filter.closest("section").querySelectorAll("tbody tr")) {
      row.hidden = !row.textContent.toLowerCase().includes(wanted);
    }
  });
}

const tip = document.getElementById("tip");
function showTip(event) {
  const text = event.target.closest("[data-tip]")?.dataset.tip.trim();
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = "0";
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(8, Math.min(event.clientX + 12, room))}px`;
  tip.style.top = `${Math.max(8, event.clientY - tip.offsetHeight - 10)}px`;
}
addEventListener("pointermove", showTip);
addEventListener("pointerdown", showTip);
addEventListener("scroll", () => (tip.hidden = true), true);

// A link to a job unfolds it.
function unfold(hash) {
  const job = document.getElementById(hash.slice(1));
  if (job) job.open = true;
}
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", () => unfold(link.hash));
}
unfold(location.hash);
