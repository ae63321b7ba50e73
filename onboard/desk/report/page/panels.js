// The contact list, the selected contact's details, and the controls. Text only ever goes in as text.
"use strict";

const ROW_PIXELS = 48, BLURRED_CELL_M = 0.3;
const VIEW_KEY = `sidewatch/view/${[...LOGS.keys()].slice(0, 8)}`;
const STAGE_NAMES = { corrected: "Corrected", neutrosophic: "Neutrosophic T", shadow: "Shadow evidence", network: "Proposer", diffusion: "Coarse diffusion", denoised: "Denoised", classes: "Segmented" };
const fixed = (value, digits = 1) => value?.toFixed(digits) ?? "–";
const COLUMNS = [
  ["Id", ({ fields }) => fields.id, String],
  ["Score", ({ fields }) => fields.score, (score) => fixed(score, 2)],
  ["Side", ({ fields }) => fields.side, (side) => (side === "port" ? "port" : "stbd")],
  ["L m", (contact) => contact.mark?.length_m ?? contact.fields.length_m, fixed],
  ["H m", (contact) => contact.mark?.height_m ?? contact.fields.height_m, fixed],
  ["Verdict", (contact) => review.of(contact), String],
];

const byId = (id) => document.getElementById(id);
const state = { shown: [], selected: null, sortColumn: 1, direction: -1, hasCoverage: true, hasOutlines: null };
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
    const chip = contact.sketch ? element("img", { src: contact.fields.chip, alt: "", className: contact.fields.side }) : element("span", {}, "added");
    const row = element("div", { className: "row", role: "option", ariaSelected: contact === state.selected, onclick: () => select(contact) }, chip, ...cells);
    row.style.top = `${(first + offset) * ROW_PIXELS}px`;
    return row;
  }));
}

function say(text) {
  byId("message").textContent = byId("message").title = review.isKept ? text : `This browser is not keeping the review: save it before you leave. ${text}`;
}

function factsOf(contact) {
  const fields = review.fieldsOf(contact), plural = (count, word) => `${count} ${word}${count === 1 ? "" : word.endsWith("s") ? "es" : "s"}`;
  const degrees = fields.latitude === null ? null : `${fixed(fields.latitude, 6)}°, ${fixed(fields.longitude, 6)}°`;
  const position = degrees ?? (fields.easting_m === null ? null : `${fixed(fields.easting_m)} E, ${fixed(fields.northing_m)} N`);
  const evidence = fields.evidence === "both" ? "highlight and shadow" : `${fields.evidence} only`;
  return {
    Verdict: review.of(contact) || "undecided",
    Position: position ? `${position} ± ${fixed(fields.uncertainty_m)} m` : contact.sketch ? "unknown" : "given by replay --review",
    "L × W × H": `${fixed(fields.length_m)} × ${fixed(fields.width_m)} × ${fixed(fields.height_m)} m, lying ${fixed(fields.orientation_deg, 0)}°`,
    Shadow: `${fixed(fields.shadow_length_m)} m`,
    Range: `${fixed(fields.ground_range_m)} m to ${fields.side} (slant ${fixed(fields.slant_range_m)} m)`,
    Evidence: fields.is_added ? "the analyst's" : `${evidence}, ${plural(fields.looks, "look")}, ${plural(fields.misses, "miss")}`,
    Time: fields.time_utc ?? "unknown",
    Source: `${fields.source}, ping ${fields.ping}`,
  };
}

// An object that was added on this page has no chip yet, so it is cut from the waterfall.
function cutOut(contact) {
  const [{ track, side, box: [from, to, near, far] }] = review.boxesOf(contact), margin = 1.5, scale = 400 / (far - near + 2 * margin);
  const canvas = element("canvas", { width: 400, height: Math.min((to - from + 2 * margin) * scale, 4000), className: side });
  for (const strip of SURVEY.tracks[track].strips) {
    if (strip.side !== side || strip.along_m > to + margin || strip.along_m + strip.length_m < from - margin) continue;
    const picture = waterfall.picture(strip.file), corner = [margin - near, strip.along_m - from + margin];
    if (picture.naturalWidth) canvas.getContext("2d").drawImage(picture, ...[...corner, strip.range_m, strip.length_m].map((metres) => metres * scale));
  }
  return canvas;
}

function drawDetail() {
  const contact = state.selected;
  byId("detail").hidden = !contact;
  for (const id of ["accept", "reject", "clear", "tool-box", "tool-length", "tool-shadow"]) byId(id).disabled = !contact;
  for (const [id, verdict] of [["accept", "accepted"], ["reject", "rejected"]]) byId(id).ariaPressed = Boolean(contact) && review.of(contact) === verdict;
  byId("undo").disabled = !review.history.length;
  byId("title").textContent = contact ? `Contact ${contact.fields.id} · ${contact.fields.is_added ? "added" : `score ${fixed(contact.fields.score, 2)}`}` : "No contact selected";
  if (!contact) return;
  const { sketch } = contact, fields = review.fieldsOf(contact), [width, height] = sketch?.size ?? [];
  const frame = (...children) => svg("svg", { viewBox: `0 0 ${width} ${height}`, class: fields.side }, ...children);
  // A large object's outline is coarse, and would hide it.
  byId("outlines").checked = state.hasOutlines ?? sketch?.cell_m <= BLURRED_CELL_M;
  const outlines = sketch && byId("outlines").checked ? ["shadow", "highlight"].map((part) => svg("path", { d: sketch[part], class: part })) : [];
  byId("chip").replaceChildren(sketch ? frame(svg("image", { href: fields.chip, width, height, preserveAspectRatio: "none" }), ...outlines) : cutOut(contact));
  for (const [id, text] of [["object-class", fields.object_class], ["note", fields.note]]) if (byId(id).value !== (text ?? "")) byId(id).value = text ?? "";
  byId("facts").replaceChildren(...Object.entries(factsOf(contact)).flatMap(([name, value]) => [element("dt", {}, name), element("dd", { className: name === "Verdict" ? value : "" }, value)]));
  byId("stages").replaceChildren(...(sketch?.stages ?? []).map((name, index) => {
    const sheet = svg("image", { href: sketch.stages_file, x: -index * width, width: width * sketch.stages.length, height, class: "stage" });
    return element("figure", {}, frame(svg("svg", { width, height }, sheet)), element("figcaption", {}, STAGE_NAMES[name]));
  }));
}

function drawTrack() {
  const { logs } = SURVEY.tracks[waterfall.track];
  byId("track").value = waterfall.track;
  byId("complete").checked = review.isComplete(waterfall.track);
  plan.show(waterfall.track, state.selected);
  byId("notes").textContent = [...new Set(logs.flatMap((log) => [log.error, log.name, log.sonar, ...log.notes]))].filter(Boolean).join(" · ");
}

function refresh() {
  const decided = state.shown.filter((contact) => review.of(contact)).length;
  byId("count").textContent = `${state.shown.length} of ${review.contacts.length} shown, ${decided} reviewed`;
  if (waterfall.tool?.needsContact && !state.selected) takeTool(null);
  for (const draw of [drawRows, drawDetail, drawTrack]) draw();
  for (const view of [waterfall, plan]) view.redraw();
}

function select(contact) {
  state.selected = contact ?? null;
  if (contact) {
    const list = byId("list"), top = state.shown.indexOf(contact) * ROW_PIXELS;
    byId("rows").style.height = `${state.shown.length * ROW_PIXELS}px`;
    list.scrollTop = Math.min(Math.max(list.scrollTop, top + ROW_PIXELS - list.clientHeight), top);
    waterfall.centreOn(contact);
    plan.show(waterfall.track, contact);
    plan.follow(contact);
  }
  refresh();
}

// Sort and filter. The selection stays, in view, unless the slider hides it; then its nearest neighbour takes over.
function arrange(wanted = state.selected) {
  const lowest = byId("score").valueAsNumber, value = COLUMNS[state.sortColumn][1], before = state.shown;
  const rank = (contact) => (state.sortColumn === 0 && !contact.sketch ? Infinity : value(contact) ?? -1);
  const order = (first, second) => (first > second) - (first < second);
  byId("score-value").textContent = fixed(lowest, 2);
  state.shown = review.contacts.filter(({ fields }) => fields.is_added || fields.score >= lowest).sort((a, b) => state.direction * order(rank(a), rank(b)));
  byId("headings").replaceChildren(element("span"), ...COLUMNS.map(([name], index) => {
    const isSorted = index === state.sortColumn;
    const onclick = () => { Object.assign(state, { sortColumn: index, direction: isSorted ? -state.direction : -1 }); arrange(); };
    return element("button", { className: isSorted ? "sorted" : "", onclick }, name + (isSorted ? (state.direction > 0 ? " ↑" : " ↓") : ""));
  }));
  const shown = new Set(state.shown), at = before.indexOf(wanted);
  select([wanted, ...before.slice(at + 1), ...before.slice(0, Math.max(at, 0)).reverse(), state.shown[0]].find((contact) => shown.has(contact)));
}

// Select it even if the slider would hide it.
function reveal(contact) {
  if (contact && !contact.fields.is_added) byId("score").value = Math.min(byId("score").valueAsNumber, Math.floor(contact.fields.score * 100) / 100);
  arrange(contact ?? state.selected);
}

function step(by) {
  select(state.shown[Math.min(Math.max(state.shown.indexOf(state.selected) + by, 0), state.shown.length - 1)]);
}

function nextUndecided() {
  const at = state.shown.indexOf(state.selected) + 1;
  const next = [...state.shown.slice(at), ...state.shown.slice(0, at)].find((contact) => !review.of(contact));
  say(next ? "" : "Every contact that is shown has a verdict.");
  if (next) select(next);
}

// A held key or a double click would judge the next contact before anyone had seen it.
function decide(verdict, event) {
  const contact = state.selected;
  if (!contact || event.repeat || event.detail > 1) return;
  review.change(contact, { verdict });
  say(`Contact ${contact.fields.id} ${verdict || "is undecided"}.`);
  step(verdict ? 1 : 0);
}

function undo(event) {
  if (event.repeat) return;
  if (!review.history.length) return decide("", event);
  const contact = review.undo();
  say(`Undone: the last change to contact ${contact.fields.id}.`);
  reveal(contact);
}

function takeTool(name) {
  waterfall.tool = TOOLS[name] === waterfall.tool ? undefined : TOOLS[name];
  for (const [own, tool] of Object.entries(TOOLS)) byId(`tool-${own}`).ariaPressed = tool === waterfall.tool;
  byId("waterfall").style.cursor = waterfall.tool ? "crosshair" : "";
  say(waterfall.tool?.hint ?? "");
}

function showTrack(track) {
  waterfall.show(track);
  // The selection moves with it, so that a key can judge only what is on screen.
  select(state.shown.find((contact) => review.boxesOf(contact).some((look) => look.track === track)));
}

function saveView() {
  const [look] = state.selected ? review.boxesOf(state.selected) : [], { sortColumn, direction, hasCoverage, hasOutlines } = state;
  const { x, y, scale, track } = waterfall, lowest = byId("score").valueAsNumber;
  const selected = look && [look.log, look.side, look.ping, look.slant_m].join();
  const view = { kept: { sortColumn, direction, hasCoverage, hasOutlines }, lowest, floor: SURVEY.min_score, selected, log: SURVEY.tracks[track].logs[0].key, place: { x, y, scale } };
  try {
    localStorage.setItem(VIEW_KEY, JSON.stringify(view));
  } catch {
    // Only the place is lost. A verdict that cannot be kept is reported.
  }
}

function restoreView() {
  let view = null;
  try {
    view = JSON.parse(localStorage.getItem(VIEW_KEY));
  } catch {
    // Start at the top.
  }
  Object.assign(state, view?.kept);
  if (view?.floor === SURVEY.min_score) byId("score").value = view.lowest;
  byId("show-coverage").checked = state.hasCoverage;
  const track = LOGS.get(view?.log)?.track;
  waterfall.show(track ?? Math.max(SURVEY.tracks.findIndex(({ strips }) => strips.length), 0));
  const known = review.contacts.find((contact) => review.boxesOf(contact).some((look) => [look.log, look.side, look.ping, look.slant_m].join() === view?.selected));
  arrange(known ?? null);
  if (known && track === waterfall.track) Object.assign(waterfall, view.place);
}

function exporting(write) {
  if (review.isEmpty) return say("There is nothing to save yet: accept, reject or add a contact first. contacts.csv has the list as it is.");
  write();
}

const KEYS = {
  arrowdown: () => step(1), j: () => step(1), arrowup: () => step(-1), k: () => step(-1), n: nextUndecided,
  a: (event) => decide("accepted", event), r: (event) => decide("rejected", event), c: (event) => decide("", event), u: undo,
  "+": () => waterfall.zoomOnSelected(1.5), "=": () => waterfall.zoomOnSelected(1.5), "-": () => waterfall.zoomOnSelected(1 / 1.5),
  o: () => byId("outlines").click(), escape: () => takeTool(null),
};
const BUTTONS = {
  accept: KEYS.a, reject: KEYS.r, clear: KEYS.c, undo, next: nextUndecided, "zoom-in": KEYS["+"], "zoom-out": KEYS["-"],
  "zoom-fit": () => waterfall.fit(), "plan-fit": () => plan.fit(), "open-review": () => byId("review-file").click(),
  "export-csv": () => exporting(() => review.exportList()), "export-labels": () => exporting(() => review.save()),
  ...Object.fromEntries(Object.keys(TOOLS).map((name) => [`tool-${name}`, () => takeTool(name)])),
};

addEventListener("keydown", (event) => {
  if (event.target.closest("#words")) return event.key === "Escape" ? event.target.blur() : undefined;
  const action = KEYS[event.key.toLowerCase()];
  // Enter, held on a button, clicks it again and again.
  if (event.repeat && event.key === "Enter") event.preventDefault();
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(event);
});
addEventListener("storage", ({ key }) => {
  if (key?.startsWith("sidewatch/view/")) return;
  review.notice(key);
  review.match();
  arrange();
});
addEventListener("resize", drawRows);
addEventListener("pagehide", saveView);
addEventListener("beforeunload", (event) => { if (!review.isKept && review.history.length) event.preventDefault(); });
for (const [id, action] of Object.entries(BUTTONS)) byId(id).onclick = action;
for (const [id, name] of [["object-class", "object_class"], ["note", "note"]]) {
  // Each letter is kept as it is typed, and one visit to the field is one step to undo.
  let steps = 0;
  byId(id).onfocus = () => {
    steps = review.history.length + 1;
    byId("classes").replaceChildren(...[...new Set([...review.marks.values()].map((mark) => mark.object_class))].filter(Boolean).map((value) => element("option", { value })));
  };
  byId(id).oninput = ({ target }) => {
    review.change(state.selected, { [name]: target.value });
    if (review.history.at(-2)?.[0] === state.selected && review.history.length > steps) review.history.pop();
    byId("undo").disabled = false;
    say("");
  };
}
byId("list").onscroll = drawRows;
byId("score").oninput = ({ target }) => {
  say(target.value === target.min && SURVEY.min_score ? `Contacts under ${SURVEY.min_score} were not kept. Replay with a lower --min-score to see them.` : "");
  arrange();
};
byId("track").onchange = ({ target }) => showTrack(Number(target.value));
byId("complete").onchange = ({ target }) => {
  review.setComplete(waterfall.track, target.checked);
  say(target.checked ? "Whatever is not marked in this log now counts as empty seabed." : "");
};
byId("outlines").onchange = ({ target }) => { state.hasOutlines = target.checked; drawDetail(); };
byId("show-coverage").onchange = ({ target }) => { state.hasCoverage = target.checked; plan.redraw(); };
byId("review-file").onchange = async ({ target }) => {
  if (target.files.length) say(await review.open(target.files[0]));
  target.value = "";
  arrange();
};
byId("along").oninput = ({ target }) => {
  const halfHeight = waterfall.height / waterfall.scale / 2;
  waterfall.y = waterfall.start + halfHeight + target.valueAsNumber * (waterfall.end - waterfall.start - 2 * halfHeight);
  waterfall.redraw();
};
waterfall.onMove = (share) => { byId("along").value = share; };
waterfall.onDraw = saveView;
waterfall.onLoad = () => { if (state.selected && !state.selected.sketch) drawDetail(); };
waterfall.onStroke = (from, to) => {
  const { tool } = waterfall;
  if (tool.needsContact && !waterfall.isShowing(state.selected)) return say("The selected contact is not in view. Select the one that you mean.");
  const [contact, text] = tool.use(waterfall.track, from, to, state.selected);
  if (contact) takeTool(null);
  say(text);
  reveal(contact);
};

// Long paths mostly begin alike, so each log is named by the part that is its own.
function shortNames(names) {
  const parts = names.map((name) => name.split("/"));
  while (parts.every((own) => own.length > 1 && own[0] === parts[0][0])) parts.forEach((own) => own.shift());
  return parts.map((own) => own.join("/"));
}

const allLogs = SURVEY.tracks.flatMap((track) => track.logs), failedLogs = allLogs.filter((log) => log.error).length;
byId("summary").textContent = `${allLogs.length} log${allLogs.length > 1 ? "s" : ""} · ${SURVEY.contacts.length} contact${SURVEY.contacts.length === 1 ? "" : "s"} · ${SURVEY.searched[0]}`;
byId("searched").textContent = SURVEY.searched.join(" · ");
byId("track").append(...shortNames(SURVEY.tracks.map(({ logs }) => logs[0].name)).map((name, value) => {
  const { logs } = SURVEY.tracks[value];
  return element("option", { value }, name + (logs.length > 1 ? ` and ${logs.length - 1} more` : "") + (logs.some((log) => log.error) ? " (not read)" : ""));
}));
byId("score").value = byId("score").min = Math.floor(SURVEY.contacts.reduce((least, { fields }) => Math.min(least, fields.is_added ? 1 : fields.score), SURVEY.min_score) * 100) / 100;
review.start();
restoreView();
say(failedLogs ? `${failedLogs} log${failedLogs > 1 ? "s" : ""} could not be read: ${allLogs.find((log) => log.error).error}` : "");
