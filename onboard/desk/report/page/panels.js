// The contact list, the selected contact's details, and the controls. Text only ever goes in as text.
"use strict";

const ROW_PIXELS = 48;
const STAGE_NAMES = { corrected: "Corrected", neutrosophic: "Neutrosophic T", shadow: "Shadow evidence", network: "Proposer", diffusion: "Coarse diffusion", denoised: "Denoised", classes: "Segmented" };
const fixed = (value, digits = 1) => value?.toFixed(digits) ?? "–";
const COLUMNS = [
  ["Id", ({ fields }) => fields.id, String],
  ["Score", ({ fields }) => fields.score, (score) => fixed(score, 2)],
  ["Side", ({ fields }) => fields.side, (side) => (side === "port" ? "port" : "stbd")],
  ["L m", ({ fields }) => fields.length_m, fixed],
  ["H m", ({ fields }) => fields.height_m, fixed],
  ["Verdict", (contact) => review.of(contact), String],
];

const byId = (id) => document.getElementById(id);
const state = { shown: [], selected: null, sortColumn: 1, direction: -1 };
const waterfall = new WaterfallView(byId("waterfall"), state, select);
const plan = new PlanView(byId("plan"), state, select);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function drawRows() {
  const list = byId("list"), first = Math.floor(list.scrollTop / ROW_PIXELS);
  byId("rows").style.height = `${state.shown.length * ROW_PIXELS}px`;
  byId("rows").replaceChildren(...state.shown.slice(first, first + 2 + list.clientHeight / ROW_PIXELS).map((contact, offset) => {
    const cells = COLUMNS.map(([, value, format]) => element("span", { textContent: format(value(contact)) }));
    cells.at(-1).className = review.of(contact);
    const chip = element("img", { src: contact.fields.chip, alt: "", className: contact.fields.side });
    const row = element("div", { className: "row", role: "option", ariaSelected: contact === state.selected, onclick: () => select(contact) }, chip, ...cells);
    row.style.top = `${(first + offset) * ROW_PIXELS}px`;
    return row;
  }));
}

function factsOf(fields) {
  const degrees = fields.latitude === null ? null : `${fixed(fields.latitude, 6)}°, ${fixed(fields.longitude, 6)}°`;
  const position = degrees ?? (fields.easting_m === null ? null : `${fixed(fields.easting_m)} E, ${fixed(fields.northing_m)} N`);
  return {
    Position: position ? `${position} ± ${fixed(fields.uncertainty_m)} m` : "unknown",
    "L × W × H": `${fixed(fields.length_m)} × ${fixed(fields.width_m)} × ${fixed(fields.height_m)} m, lying ${fixed(fields.orientation_deg, 0)}°`,
    Range: `${fixed(fields.ground_range_m)} m to ${fields.side} (slant ${fixed(fields.slant_range_m)} m)`,
    Evidence: `${fields.evidence === "both" ? "highlight and shadow" : `${fields.evidence} only`}, ${fields.looks} look${fields.looks > 1 ? "s" : ""}`,
    Time: fields.time_utc ?? "unknown",
    Source: `${fields.source}, ping ${fields.ping}`,
  };
}

function drawDetail() {
  const contact = state.selected;
  byId("detail").hidden = byId("verdicts").hidden = !contact;
  byId("title").textContent = contact ? `Contact ${contact.fields.id} · score ${fixed(contact.fields.score, 2)}` : "No contact selected";
  if (!contact) return;
  const { sketch, fields } = contact, [width, height] = sketch.size;
  const frame = (...children) => svg("svg", { viewBox: `0 0 ${width} ${height}`, class: fields.side }, ...children);
  const outlines = ["shadow", "highlight"].map((part) => svg("path", { d: sketch[part], class: part }));
  byId("chip").replaceChildren(frame(svg("image", { href: fields.chip, width, height }), ...outlines));
  byId("facts").replaceChildren(...Object.entries(factsOf(fields)).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
  byId("stages").replaceChildren(...sketch.stages.map((name, index) => {
    const sheet = svg("image", { href: sketch.stages_file, x: -index * width, width: width * sketch.stages.length, height, class: "stage" });
    return element("figure", {}, frame(svg("svg", { width, height }, sheet)), element("figcaption", {}, STAGE_NAMES[name]));
  }));
}

function drawTrack() {
  byId("track").value = waterfall.track;
  plan.show(waterfall.track);
  byId("notes").textContent = [...new Set(SURVEY.tracks[waterfall.track].logs.flatMap((log) => [log.sonar, ...log.notes]))].filter(Boolean).join(" · ");
}

function refresh() {
  const decided = state.shown.filter((contact) => review.of(contact)).length;
  byId("count").textContent = `${state.shown.length} of ${SURVEY.contacts.length} shown, ${decided} reviewed`;
  for (const draw of [drawRows, drawDetail, drawTrack]) draw();
  for (const view of [waterfall, plan]) view.redraw();
}

function select(contact) {
  state.selected = contact ?? null;
  if (contact) {
    const list = byId("list"), top = state.shown.indexOf(contact) * ROW_PIXELS;
    list.scrollTop = Math.min(Math.max(list.scrollTop, top + ROW_PIXELS - list.clientHeight), top);
    waterfall.centreOn(contact);
  }
  refresh();
}

function arrange() {
  const lowest = byId("score").valueAsNumber, value = COLUMNS[state.sortColumn][1];
  const order = (first, second) => (first > second) - (first < second);
  byId("score-value").textContent = fixed(lowest, 2);
  state.shown = SURVEY.contacts.filter(({ fields }) => fields.score >= lowest).sort((a, b) => state.direction * order(value(a) ?? -1, value(b) ?? -1));
  byId("headings").replaceChildren(element("span"), ...COLUMNS.map(([name], index) => {
    const isSorted = index === state.sortColumn;
    const onclick = () => { Object.assign(state, { sortColumn: index, direction: isSorted ? -state.direction : -1 }); arrange(); };
    return element("button", { className: isSorted ? "sorted" : "", onclick }, name + (isSorted ? (state.direction > 0 ? " ↑" : " ↓") : ""));
  }));
  if (state.shown.includes(state.selected)) refresh();
  else select(state.shown[0]);
}

function step(by) {
  select(state.shown[Math.min(Math.max(state.shown.indexOf(state.selected) + by, 0), state.shown.length - 1)]);
}

function decide(verdict) {
  if (!state.selected) return;
  if (!review.set(state.selected, verdict)) byId("summary").textContent = "This browser will not keep verdicts: export them before you leave.";
  step(verdict ? 1 : 0);
}

const KEYS = {
  arrowdown: () => step(1), j: () => step(1), arrowup: () => step(-1), k: () => step(-1),
  a: () => decide("accepted"), r: () => decide("rejected"), u: () => decide(""),
  "+": () => waterfall.zoom(1.5), "=": () => waterfall.zoom(1.5), "-": () => waterfall.zoom(1 / 1.5),
};
const BUTTONS = {
  accept: KEYS.a, reject: KEYS.r, "zoom-in": KEYS["+"], "zoom-out": KEYS["-"], "zoom-fit": () => waterfall.fit(),
  "export-csv": () => review.exportList(), "export-labels": () => review.exportLabels(),
};

addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("storage", () => { review.load(); refresh(); });
addEventListener("resize", drawRows);
for (const [id, action] of Object.entries(BUTTONS)) byId(id).onclick = action;
byId("list").onscroll = drawRows;
byId("score").oninput = arrange;
byId("track").onchange = ({ target }) => { waterfall.show(Number(target.value)); drawTrack(); };
byId("along").oninput = ({ target }) => {
  const halfHeight = waterfall.height / waterfall.scale / 2;
  waterfall.y = waterfall.start + halfHeight + target.valueAsNumber * (waterfall.end - waterfall.start - 2 * halfHeight);
  waterfall.redraw();
};
waterfall.onMove = (share) => { byId("along").value = share; };

const logCount = SURVEY.tracks.flatMap((track) => track.logs).length;
const hectares = SURVEY.tracks.reduce((total, track) => total + track.area_m2, 0) / 1e4;
byId("summary").textContent = `${logCount} log${logCount > 1 ? "s" : ""} · ${fixed(hectares, 2)} ha of swath · ${SURVEY.contacts.length} contact${SURVEY.contacts.length === 1 ? "" : "s"}`;
byId("track").append(...SURVEY.tracks.map(({ logs }, value) => element("option", { value }, logs[0].name + (logs.length > 1 ? ` and ${logs.length - 1} more` : ""))));
byId("score").value = Math.floor(SURVEY.contacts.reduce((least, { fields }) => Math.min(least, fields.score), 0.5) * 100) / 100;
review.load();
waterfall.show(Math.max(SURVEY.tracks.findIndex((track) => track.strips.length), 0));
arrange();
