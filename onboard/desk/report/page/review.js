// Verdicts: kept in the browser's storage, and exported as files.
"use strict";

const review = {
  key: `sidewatch-${SURVEY_KEY}`,
  verdicts: {},

  load() {
    try {
      this.verdicts = JSON.parse(localStorage.getItem(this.key)) ?? {};
    } catch {
      this.verdicts = {};
    }
  },

  of(contact) {
    return this.verdicts[contact.fields.id] ?? "";
  },

  // False if the browser will not keep it.
  set(contact, verdict) {
    this.verdicts[contact.fields.id] = verdict;
    try {
      localStorage.setItem(this.key, JSON.stringify(this.verdicts));
      return true;
    } catch {
      return false;
    }
  },

  exportList() {
    const cell = (value) => {
      if (typeof value !== "string") return value ?? "";
      // A spreadsheet would run text that looks like a formula.
      return `"${/^\s*[=+\-@]/.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
    };
    const names = Object.keys(SURVEY.contacts[0]?.fields ?? { id: 0 });
    const rows = SURVEY.contacts.map((contact) => [...Object.values(contact.fields), this.of(contact)].map(cell));
    download("reviewed.csv", [[...names, "verdict"], ...rows].map((row) => `${row.join(",")}\r\n`).join(""));
  },

  exportLabels() {
    const frames = [];
    SURVEY.tracks.forEach((track, index) => {
      for (const strip of track.strips) {
        const frame = { file: strip.file, side: strip.side, range_m: strip.range_m, accepted: [], rejected: [], undecided: [] };
        for (const contact of SURVEY.contacts) {
          for (const [side, seenOn, from, to, near, far] of contact.boxes) {
            const y = ((from + to) / 2 - strip.along_m) / strip.length_m;
            if (seenOn !== index || side !== strip.side || y < 0 || y >= 1) continue;
            const box = [(near + far) / 2 / strip.range_m, y, (far - near) / strip.range_m, (to - from) / strip.length_m];
            frame[this.of(contact) || "undecided"].push(box);
          }
        }
        if (frame.accepted.length || frame.rejected.length) frames.push(frame);
      }
    });
    const folder = decodeURIComponent(new URL(".", location.href).pathname);
    download("review.json", JSON.stringify({ version: 1, folder, frames }, null, 1));
  },
};

function download(name, text) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
