"use strict";
const byId = (id) => document.getElementById(id);

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details.printed")) details.open = true;
});

if (byId("groups")) setUpReview(byId("groups"));

function setUpReview(table) {
  const page = Number(table.dataset.page);
  const rows = [...table.tBodies, ...byId("rest").content.children].map((element) => ({
    ...element.dataset,
    element,
    verdicts: element.dataset.verdicts.split(" "),
    search: `${element.textContent} ${element.dataset.search}`.toLowerCase(),
  }));
  const alphabetical = new Intl.Collator(undefined, { numeric: true }).compare;
  const orders = {
    index: (a, b) => a.index - b.index,
    name: (a, b) => alphabetical(a.name, b.name),
    node: (a, b) => alphabetical(a.node, b.node),
    cpu: (a, b) => b.cpu - a.cpu,
    memory: (a, b) => b.memory - a.memory,
    replicas: (a, b) => b.replicas - a.replicas,
  };
  const replicasIn = (some) => some.reduce((sum, row) => sum + Number(row.replicas), 0).toLocaleString("en");
  let shown = page;
  let observations;

  // Only one page of rows is in the document, so the cost of layout does not grow with the record.
  function show(most) {
    const words = byId("filter").value.toLowerCase().split(/\s+/);
    const verdict = byId("verdict").value;
    const matching = rows
      .filter((row) => (!verdict || row.verdicts.includes(verdict)) && words.every((word) => row.search.includes(word)))
      .sort(orders[byId("sort").value]);
    table.replaceChildren(table.tHead, ...matching.slice(0, most).map((row) => row.element));
    byId("count").value = `${replicasIn(matching)} of ${replicasIn(rows)} replicas`;
    byId("more").hidden = matching.length <= most;
    byId("more").textContent = `Show more (${(matching.length - most).toLocaleString("en")} rows left)`;
  }

  function toggleObservations(button) {
    const body = button.closest("tbody");
    const wasOpen = button.ariaExpanded === "true";
    button.ariaExpanded = String(!wasOpen);
    if (wasOpen) return body.lastElementChild.remove();
    observations ??= JSON.parse(byId("observations").textContent);
    const cell = body.insertRow().insertCell();
    cell.colSpan = 3;
    const text = JSON.stringify(observations[body.dataset.index], null, 2);
    cell.appendChild(document.createElement("pre")).textContent = text;
  }

  byId("controls").addEventListener("input", () => show((shown = page)));
  byId("more").addEventListener("click", () => show((shown += 5 * page)));
  table.addEventListener("click", ({ target }) => target.matches(".raw") && toggleObservations(target));
  addEventListener("beforeprint", () => show(Infinity));
  addEventListener("afterprint", () => show(shown));
  document.body.classList.add("scripted");
  byId("controls").hidden = false;
  show(shown);
}
