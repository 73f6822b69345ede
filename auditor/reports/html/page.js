"use strict";
// Users' text reaches the document only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");
// Rows are drawn a page at a time, so the cost of layout does not grow with the record.
const PAGE = 100;
const MOST_OPEN_AT_FIRST = 12;
const MOST_PRINTED = 300;

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details.printed")) details.open = true;
});

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (text) => text && html("small", { class: "note" }, text);
const content = ([text, tone, detail]) => [html("span", { class: `text ${tone}` }, text), " ", note(detail)];

function hopsPicture(hops, marks) {
  const items = hops.map(([name, text, state]) =>
    html("li", { class: state }, html("small", {}, state === "broken" && `${marks.bad} `, name), ` ${text} `),
  );
  return html("ol", { class: "hops" }, items);
}

function probePicture([[, measured, length, result], [, limit, at]]) {
  const side = at > 50 ? { dx: -5, "text-anchor": "end" } : { dx: 5 };
  return svg(
    "svg",
    { class: "probe", role: "img", "aria-label": `measured ${measured}, limit ${limit}` },
    svg("rect", { class: "track", width: "100%", height: 10, y: 3 }),
    svg("rect", { class: result, width: `${length}%`, height: 10, y: 3 }),
    svg("line", { x1: `${at}%`, x2: `${at}%`, y1: 0, y2: 29 }),
    svg("text", { x: `${at}%`, y: 27, ...side }, `limit ${limit}`),
  );
}

function usePicture([text, current, peak, suggestion], trend) {
  const share = (kind, part) => svg("rect", { class: kind, width: `${Math.min(100 * part, 100)}%`, height: "100%" });
  const box = { class: "spark", viewBox: "0 0 100 100", preserveAspectRatio: "none" };
  return [
    current !== null &&
      svg("svg", { class: "use", "aria-hidden": true }, peak && share("peak", peak), share(current < 0.9 ? "used" : "over", current)),
    note(text),
    trend && svg("svg", box, svg("title", {}, "Use over the scans, under the limit"), svg("polyline", { points: trend })),
    note(suggestion),
  ];
}

function drawn(row, marks) {
  const heading = html(
    "th",
    { colspan: 3, scope: "rowgroup" },
    html("span", { class: row.tone }, marks[row.tone]),
    ` ${row.name} `,
    html("button", { class: "raw", "aria-expanded": false, "aria-label": "Raw observations" }),
  );
  const lines = row.limits.map((limit, index) => {
    const uses = limit.resources.map((each) => row.uses[each] && usePicture(row.uses[each], each === "memory" && row.trend));
    const pictures = limit.hops.length && html("div", {}, hopsPicture(limit.hops, marks), limit.probe && probePicture(limit.probe));
    return html(
      "tr",
      {},
      html("td", {}, content(limit.declared)),
      !index && html("td", { rowspan: row.limits.length }, content(row.placement)),
      html("td", {}, html("div", { class: "runtime" }, html("div", {}, content(limit.runtime), uses), pictures)),
    );
  });
  return html("tbody", { class: row.tone, "data-index": row.index, "data-name": row.name }, html("tr", {}, heading), lines);
}

let observations;

async function inflatedLines(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).text()).split("\n");
}

async function toggleObservations(button) {
  const body = button.closest("tbody");
  const wasOpen = button.ariaExpanded === "true";
  button.ariaExpanded = String(!wasOpen);
  if (wasOpen) return body.lastElementChild.remove();
  const cell = body.appendChild(html("tr", {})).appendChild(html("td", { colspan: 3 }));
  const lines = await (observations ??= inflatedLines(byId("observations").textContent));
  cell.append(html("pre", {}, JSON.stringify(JSON.parse(lines[body.dataset.index]), null, 2)));
}

function setUpReview({ marks, shapes, placements, rows: packed }) {
  const projects = [...document.querySelectorAll(".project")].map((element) => ({
    element,
    name: element.querySelector("b").textContent,
    rows: [],
  }));
  const rows = packed.map(([name, tone, project, shape, placement, replicas, uses, trend, search], index) => {
    const row = { index, name, tone, replicas, uses, trend, search, placement: placements[placement], ...shapes[shape] };
    projects[project].rows.push(row);
    return row;
  });
  const isProblem = (row) => row.tone === "bad" || row.tone === "warn";
  const textOf = (row, project) =>
    (row.text ??= [project.name, row.name, row.search, row.placement[2]]
      .concat(row.limits.map(({ declared, runtime }) => `${declared[0]} ${runtime[0]} ${runtime[2]}`))
      .join(" ")
      .toLowerCase());
  const alphabetical = new Intl.Collator(undefined, { numeric: true }).compare;
  const most = (amount) => (a, b) => (amount(b) ?? 0) - (amount(a) ?? 0);
  const orders = {
    index: (a, b) => a.index - b.index,
    name: (a, b) => alphabetical(a.name, b.name),
    node: (a, b) => alphabetical(a.placement[0], b.placement[0]),
    cpu: most((row) => row.declared.cpu),
    memory: most((row) => row.declared.memory),
    use: most((row) => row.uses.memory?.[1]),
    replicas: most((row) => row.replicas),
  };
  const replicasIn = (some) => number(some.reduce((sum, row) => sum + row.replicas, 0));

  function draw(project, some = project.matching.slice(0, project.shown)) {
    const { element } = project;
    element.replaceChildren(element.firstElementChild);
    if (!element.open) return;
    const [table, more] = byId("columns").content.cloneNode(true).children;
    table.append(...some.map((row) => (row.element ??= drawn(row, marks))));
    more.hidden = some.length === project.matching.length;
    more.textContent = `Show more (${number(project.matching.length - some.length)} rows left)`;
    more.addEventListener("click", () => {
      project.shown += 5 * PAGE;
      draw(project);
    });
    element.append(table, more);
  }

  function filter(mostOpen) {
    const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
    const verdict = byId("verdict").value;
    const hasVerdict = (row) => !verdict || (verdict === "problem" ? isProblem(row) : row.verdicts.includes(verdict));
    const order = orders[byId("sort").value];
    for (const project of projects) {
      project.shown = PAGE;
      project.matching = project.rows
        .filter((row) => hasVerdict(row) && words.every((word) => textOf(row, project).includes(word)))
        .sort(order);
      project.element.hidden = !project.matching.length;
    }
    const found = projects.filter((project) => project.matching.length);
    const matching = found.flatMap((project) => project.matching);
    found.sort((a, b) => order(a.matching[0], b.matching[0]));
    projects[0].element.parentElement.append(...found.map((project) => project.element));
    for (const project of found) {
      project.element.open ||= matching.length <= mostOpen;
      draw(project);
    }
    byId("count").value = `${replicasIn(matching)} of ${replicasIn(rows)} containers`;
  }

  function drawForPaper() {
    const matching = projects.flatMap((project) => project.matching);
    const wanted = matching.length <= MOST_PRINTED ? matching : matching.filter(isProblem).slice(0, MOST_PRINTED);
    const printed = new Set(wanted);
    // Many pages of rows would bury the findings.
    byId("review").parentElement.append(byId("review"));
    byId("unprinted").textContent =
      printed.size < rows.length ? `${number(printed.size)} of ${number(rows.length)} rows are printed. The page has all.` : "";
    for (const project of projects) {
      const some = project.matching.filter((row) => printed.has(row));
      project.wasOpen = project.element.open;
      project.element.open = some.length > 0;
      draw(project, some);
    }
  }

  for (const project of projects) {
    project.element.firstElementChild.addEventListener("click", (event) => {
      event.preventDefault();
      project.element.open = !project.element.open;
      draw(project);
    });
  }
  const verdicts = [...new Set(shapes.flatMap((shape) => shape.verdicts))].sort();
  byId("verdict").append(...verdicts.map((verdict) => html("option", {}, verdict)));
  byId("controls").addEventListener("input", () => filter(PAGE));
  byId("review").addEventListener("click", ({ target }) => target.matches(".raw") && toggleObservations(target));
  addEventListener("beforeprint", drawForPaper);
  const next = byId("review").nextSibling;
  addEventListener("afterprint", () => {
    next.before(byId("review"));
    for (const project of projects) {
      project.element.open = project.wasOpen;
      draw(project);
    }
  });
  byId("controls").hidden = false;
  filter(MOST_OPEN_AT_FIRST);
}

if (byId("review")) setUpReview(JSON.parse(byId("rows").textContent));
