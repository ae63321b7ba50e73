// The review: one mark for each object that the analyst has touched, tied to its log, side, ping and range.
// Each mark has its own key in the browser's storage, so any report of the same log finds it, and two tabs lose nothing.
"use strict";

const MARK_PREFIX = "sidewatch/mark/", LOG_PREFIX = "sidewatch/log/";
const BIN_PINGS = 256;
const MEASURED = ["length_m", "width_m", "height_m", "shadow_length_m"];
const LOGS = new Map(SURVEY.tracks.flatMap(({ logs }, track) => logs.filter((log) => log.key).map((log) => [log.key, { ...log, track }])));

const nameOfMark = (mark) => [mark.log, mark.side, mark.ping, mark.slant_m].join("/");
const lookOf = ([log, side, ping, slant_m, size_m, track, ...box]) => ({ log, side, ping, slant_m, size_m, track, box });
const round = (value, digits = 2) => Number(value.toFixed(digits));

// Between a track's waterfall and its pings. A knot is [along, source, ping, drop].
const ruler = {
  // The two knots round a value in this column.
  bracket(knots, column, value) {
    let low = 0, high = knots.length - 1;
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (knots[middle][column] <= value) low = middle;
      else high = middle;
    }
    return [knots[low], knots[high]];
  },

  at(track, side, along_m) {
    const { knots, keys } = SURVEY.tracks[track];
    if (knots[side].length < 2) return null;
    const [first, last] = this.bracket(knots[side], 0, along_m), isJoined = first[1] === last[1] && last[2] > first[2];
    const share = Math.min(Math.max((along_m - first[0]) / (last[0] - first[0] || 1), 0), 1), nearer = share < 0.5 ? first : last;
    return {
      log: keys[nearer[1]],
      ping: isJoined ? Math.round(first[2] + share * (last[2] - first[2])) : nearer[2],
      spacing_m: isJoined ? round((last[0] - first[0]) / (last[2] - first[2]), 4) : 0.1,
      drop_m: first[3] + share * (last[3] - first[3]),
    };
  },

  knotsOf: new Map(),

  along(log, side, ping) {
    const { track } = LOGS.get(log), { knots, keys } = SURVEY.tracks[track], name = `${log}/${side}`;
    if (!this.knotsOf.has(name)) this.knotsOf.set(name, knots[side].filter((knot) => keys[knot[1]] === log));
    if (this.knotsOf.get(name).length < 2) return null;
    const [first, last] = this.bracket(this.knotsOf.get(name), 2, ping);
    return first[0] + (last[0] - first[0]) * (ping - first[2]) / (last[2] - first[2] || 1);
  },

  // A mark's box on the waterfall, as a look's is.
  boxOf(mark) {
    const half = mark.size_m / 2;
    const box = mark.box ?? { ...mark, along_m: mark.size_m, near_m: mark.slant_m - half, far_m: mark.slant_m + 2 * half };
    const along_m = LOGS.has(box.log) ? this.along(box.log, mark.side, box.ping) : null;
    if (along_m === null) return null;
    return { ...box, side: mark.side, track: LOGS.get(box.log).track, box: [along_m - box.along_m / 2, along_m + box.along_m / 2, box.near_m, box.far_m] };
  },
};

// How far a look is from being the object marked. Under 1, it is. `replay --review` judges alike.
function misfit(mark, look) {
  const { near_m, length_share, size_ratio, size_slack_m } = SURVEY.matching;
  const shorter = Math.min(look.size_m, mark.size_m), longer = Math.max(look.size_m, mark.size_m);
  if (longer > size_ratio * shorter + size_slack_m) return Infinity;
  const reach = Math.max(near_m + (mark.is_added ? length_share * longer : 0), length_share * shorter);
  return Math.hypot((look.ping - mark.ping) * mark.spacing_m, look.slant_m - mark.slant_m) / reach;
}

function isMark(mark) {
  const hasNumbers = (holder, names) => names.every((name) => Number.isFinite(holder[name]) && holder[name] >= 0);
  return typeof mark?.log === "string" && ["port", "starboard"].includes(mark.side) && ["accepted", "rejected", "", undefined].includes(mark.verdict)
    && hasNumbers(mark, ["ping", "slant_m", "spacing_m", "size_m", "changed"]) && mark.size_m < 1e4
    && hasNumbers(mark, MEASURED.filter((name) => (mark[name] ?? null) !== null))
    && [mark.note, mark.object_class].every((text) => typeof (text ?? "") === "string")
    && (!mark.box || hasNumbers(mark.box, ["ping", "slant_m", "along_m", "near_m", "far_m"]));
}

const review = {
  marks: new Map(),
  logs: new Map(),
  contacts: [], // the detector's, and then those that only the review knows
  history: [],
  isKept: true,
  known: new Set(LOGS.keys()),
  bins: new Map(),
  added: new Map(),

  start() {
    for (const contact of SURVEY.contacts) {
      contact.looks = contact.looks.map(lookOf);
      for (const look of contact.looks) {
        this.known.add(look.log);
        const bin = [look.log, look.side, Math.floor(look.ping / BIN_PINGS)].join("/");
        this.bins.set(bin, [...(this.bins.get(bin) ?? []), [look, contact]]);
      }
    }
    this.load();
    if (SURVEY.review) this.take(SURVEY.review);
  },

  load() {
    try {
      for (const key of Object.keys(localStorage)) this.notice(key);
    } catch {
      this.isKept = false;
    }
    this.match();
  },

  // Take in one entry of the browser's storage, if it concerns these logs.
  notice(key) {
    const log = key?.split("/")[2];
    if (!this.known.has(log)) return;
    try {
      const stored = JSON.parse(localStorage.getItem(key));
      if (key.startsWith(MARK_PREFIX) && isMark(stored)) this.keepLater(this.marks, nameOfMark(stored), stored);
      if (key.startsWith(LOG_PREFIX) && stored) this.keepLater(this.logs, log, stored);
    } catch {
      // Another program's, or damaged. The rest are still good.
    }
  },

  keepLater(map, name, item) {
    const isLater = !(map.get(name)?.changed >= item.changed);
    if (isLater) map.set(name, item);
    return isLater;
  },

  store(key, item) {
    try {
      localStorage.setItem(key, JSON.stringify(item));
    } catch {
      this.isKept = false;
    }
  },

  // Merge a saved review. Of two words on one object, the later holds. Returns how many marks are of other logs.
  take({ marks, logs }) {
    for (const mark of marks) if (this.keepLater(this.marks, nameOfMark(mark), mark)) this.store(MARK_PREFIX + nameOfMark(mark), mark);
    for (const [key, log] of Object.entries(logs ?? {})) if (this.keepLater(this.logs, key, log)) this.store(LOG_PREFIX + key, log);
    this.match();
    return marks.filter((mark) => !this.known.has(mark.log)).length;
  },

  nearest(mark) {
    const reach = (SURVEY.matching.near_m + mark.size_m) / Math.max(mark.spacing_m, 0.005);
    let best = null, least = 1;
    for (let bin = Math.floor((mark.ping - reach) / BIN_PINGS); bin <= (mark.ping + reach) / BIN_PINGS; bin++) {
      for (const [look, contact] of this.bins.get([mark.log, mark.side, bin].join("/")) ?? []) {
        if (misfit(mark, look) < least) [best, least] = [contact, misfit(mark, look)];
      }
    }
    return best;
  },

  match() {
    for (const contact of SURVEY.contacts) contact.mark = null;
    this.contacts = [...SURVEY.contacts];
    this.latest = 0;
    for (const [name, mark] of this.marks) {
      const contact = this.nearest(mark);
      this.latest = Math.max(this.latest, mark.changed);
      if (contact && !(contact.mark?.changed > mark.changed)) contact.mark = mark;
      // One that is in this list stays there, whatever becomes of it.
      const isWanted = mark.verdict === "accepted" || (mark.is_added && mark.box && (this.added.has(name) || !mark.verdict)) || (this.added.has(name) && !mark.is_added);
      if (!contact && isWanted && ruler.boxOf(mark)) this.contacts.push(Object.assign(this.addedContact(name, mark), { mark }));
    }
  },

  addedContact(name, mark) {
    if (!this.added.has(name)) {
      const blank = Object.fromEntries(SURVEY.columns.map((column) => [column, null]));
      const own = { id: `A${this.added.size + 1}`, side: mark.side, ping: mark.ping, slant_range_m: mark.slant_m, length_m: mark.size_m, source: LOGS.get(mark.log)?.name, is_added: true };
      this.added.set(name, { fields: { ...blank, ...own }, sketch: null, looks: [], point: null });
    }
    return this.added.get(name);
  },

  of(contact) {
    return (contact.mark ? contact.mark.verdict : contact.fields.verdict) ?? "";
  },

  // Its keys, with what the analyst has changed.
  fieldsOf(contact) {
    const { fields, mark } = contact;
    if (!mark) return fields;
    const measured = Object.fromEntries(MEASURED.map((name) => [name, mark[name] ?? fields[name]]));
    return { ...fields, ...measured, verdict: mark.verdict || null, object_class: mark.object_class ?? "", note: mark.note ?? "" };
  },

  // Where it is drawn, best first. A corrected box replaces the detector's on that track and side.
  boxesOf(contact) {
    const own = contact.mark && (contact.mark.box || !contact.looks.length) && ruler.boxOf(contact.mark);
    if (!own) return contact.looks;
    const isReplaced = (look) => look.track === own.track && look.side === own.side && misfit(contact.mark, look) < 1;
    return [own, ...contact.looks.filter((look) => !isReplaced(look))];
  },

  blankMark({ fields, looks: [look] }) {
    const { log, side, ping, slant_m, size_m } = look;
    const spacing_m = look.track >= 0 ? ruler.at(look.track, side, (look.box[0] + look.box[1]) / 2)?.spacing_m : null;
    return { log, side, ping, slant_m, size_m, spacing_m: spacing_m ?? 0.1, verdict: fields.verdict ?? "" };
  },

  // Stamped later than any other, even if another machine's clock was ahead.
  put(mark) {
    mark.changed = this.latest = Math.max(Date.now(), this.latest + 1);
    this.marks.set(nameOfMark(mark), mark);
    this.store(MARK_PREFIX + nameOfMark(mark), mark);
    return mark;
  },

  change(contact, changes) {
    const before = contact.mark ?? this.blankMark(contact);
    this.history.push([contact, before]);
    contact.mark = this.put({ ...before, ...changes });
  },

  add(mark) {
    const known = this.nearest(mark);
    if (known) return [known, false];
    this.put(mark);
    this.match();
    const contact = this.added.get(nameOfMark(mark));
    this.history.push([contact, { ...mark, verdict: "", box: null }]);
    return [contact, true];
  },

  // Returns the contact that is as it was.
  undo() {
    const [contact, before] = this.history.pop() ?? [];
    if (!contact) return null;
    this.put({ ...before });
    this.match();
    return contact;
  },

  isComplete(track) {
    return SURVEY.tracks[track].logs.every(({ key }) => this.logs.get(key)?.is_complete);
  },

  setComplete(track, is_complete) {
    for (const { key, name } of SURVEY.tracks[track].logs.filter((log) => log.key)) {
      this.logs.set(key, { name, is_complete, changed: Math.max(Date.now(), (this.logs.get(key)?.changed ?? 0) + 1) });
      this.store(LOG_PREFIX + key, this.logs.get(key));
    }
  },

  get isEmpty() {
    return !this.contacts.some((contact) => contact.mark || this.of(contact)) && ![...this.logs.values()].some((log) => log.is_complete);
  },

  exportList() {
    const cell = (value) => {
      if (typeof value !== "string") return value ?? "";
      // A spreadsheet would run text that looks like a formula.
      return `"${/^\s*[=+\-@]/.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
    };
    const rows = this.contacts.map((contact) => this.fieldsOf(contact)).map((fields) => SURVEY.columns.map((name) => cell(fields[name])));
    download("reviewed.csv", [SURVEY.columns, ...rows].map((row) => `${row.join(",")}\r\n`).join(""));
  },

  // The pictures that hold a verdict, or that were looked through, with their boxes as fractions.
  frames() {
    const sides = new Map(SURVEY.tracks.flatMap(({ strips }, track) => ["port", "starboard"].map((side) => [
      `${track}/${side}`,
      strips.filter((strip) => strip.side === side).map((strip) => [strip.along_m, strip, { file: strip.file, range_m: strip.range_m, is_complete: this.isComplete(track), accepted: [], rejected: [], undecided: [] }]),
    ])));
    for (const contact of this.contacts) {
      for (const { track, side, box: [from, to, near, far] } of this.boxesOf(contact)) {
        const strips = sides.get(`${track}/${side}`), middle = (from + to) / 2;
        if (!strips?.length) continue;
        const [first, last] = ruler.bracket(strips, 0, middle), [, strip, frame] = middle < last[0] ? first : last;
        frame[this.of(contact) || "undecided"].push([(near + far) / 2 / strip.range_m, (middle - strip.along_m) / strip.length_m, (far - near) / strip.range_m, (to - from) / strip.length_m]);
      }
    }
    return [...sides.values()].flat().map((entry) => entry[2]).filter((frame) => frame.is_complete || frame.accepted.length || frame.rejected.length);
  },

  save() {
    const folder = decodeURIComponent(new URL(".", location.href).pathname);
    const logs = Object.fromEntries([...[...LOGS].map(([key, { name }]) => [key, { name }]), ...this.logs]);
    download("review.json", JSON.stringify({ version: 2, folder, logs, marks: [...this.marks.values()], frames: this.frames() }, null, 1));
  },

  // Returns what to tell the analyst.
  async open(file) {
    let saved = null;
    try {
      saved = JSON.parse(await file.text());
    } catch {
      // Said below.
    }
    if (saved?.version === 1) return `${file.name} holds only boxes on pictures, for sidewatch train. It has no verdicts to open.`;
    if (saved?.version !== 2 || !Array.isArray(saved.marks) || !saved.marks.every(isMark)) return `${file.name} is not a review that this report can read. Nothing was changed.`;
    const foreign = this.take(saved);
    return `Opened ${saved.marks.length} marks from ${file.name}.${foreign ? ` ${foreign} are of other logs, and will be saved again as they are.` : ""}`;
  },
};

function download(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
