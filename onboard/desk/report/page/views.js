// The two canvases. Each draws only what is in view, so a long log costs no more than a short one.
"use strict";

const COLOURS = { "": "#4cc9f0", accepted: "#5fd68a", rejected: "#f0706a", selected: "#ffffff", dim: "#8d9caa" };
const KEPT_PICTURES = 64;

function roundLength(atLeast) {
  const power = 10 ** Math.floor(Math.log10(atLeast));
  return power * [1, 2, 5, 10].find((step) => step * power >= atLeast);
}

// Pans and zooms over metres. The centre is x, y, and y runs down the screen.
class View {
  constructor(canvas, state, onPick) {
    Object.assign(this, { canvas, state, x: 0, y: 0, scale: 1, marks: [], isFitted: false });
    this.context = canvas.getContext("2d");
    new ResizeObserver(() => this.redraw()).observe(canvas);
    let travel = null;
    canvas.onpointerdown = (event) => { travel = 0; canvas.setPointerCapture(event.pointerId); };
    canvas.onpointermove = (event) => {
      if (travel === null) return;
      travel += Math.abs(event.movementX) + Math.abs(event.movementY);
      this.pan(-event.movementX, -event.movementY);
    };
    canvas.onpointerup = ({ offsetX, offsetY }) => {
      const hits = this.marks.filter(([, x, y, width, height]) => offsetX >= x && offsetX <= x + width && offsetY >= y && offsetY <= y + height);
      if (travel < 4 && hits.length) onPick(hits.sort((a, b) => a[3] * a[4] - b[3] * b[4])[0][0]);
      travel = null;
    };
    canvas.addEventListener("wheel", (event) => { event.preventDefault(); this.wheel(event); }, { passive: false });
  }

  get width() { return this.canvas.clientWidth; }
  get height() { return this.canvas.clientHeight; }
  screenX(metres) { return this.width / 2 + (metres - this.x) * this.scale; }
  screenY(metres) { return this.height / 2 + (metres - this.y) * this.scale; }

  wheel(event) { this.zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY); }

  pan(right, down) {
    this.x += right / this.scale;
    this.y += down / this.scale;
    this.redraw();
  }

  zoom(factor, atX = this.width / 2, atY = this.height / 2) {
    const scale = Math.min(Math.max(this.scale * factor, this.leastScale), 200);
    this.x += (atX - this.width / 2) * (1 / this.scale - 1 / scale);
    this.y += (atY - this.height / 2) * (1 / this.scale - 1 / scale);
    this.scale = scale;
    this.redraw();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (!this.isFitted) this.fit();
      this.canvas.width = this.width * devicePixelRatio;
      this.canvas.height = this.height * devicePixelRatio;
      this.context.scale(devicePixelRatio, devicePixelRatio);
      this.context.font = "11px system-ui, sans-serif";
      this.marks = [];
      this.draw(this.context);
    });
  }

  colourOf(contact) { return COLOURS[contact === this.state.selected ? "selected" : review.of(contact)]; }

  label(text, x, y, colour) {
    Object.assign(this.context, { fillStyle: colour, strokeStyle: "#000", lineWidth: 3, lineJoin: "round" });
    this.context.strokeText(text, x, y);
    this.context.fillText(text, x, y);
  }
}

class WaterfallView extends View {
  pictures = new Map();

  show(track) {
    const { strips } = SURVEY.tracks[track];
    this.track = track;
    this.range = strips.reduce((most, strip) => Math.max(most, strip.range_m), 1);
    this.start = strips.reduce((least, strip) => Math.min(least, strip.along_m), strips[0]?.along_m ?? 0);
    this.end = strips.reduce((most, strip) => Math.max(most, strip.along_m + strip.length_m), this.start + 1);
    this.y = this.start;
    this.fit();
  }

  get leastScale() { return this.width / this.range / 8; }

  fit() {
    Object.assign(this, { x: 0, scale: this.width / this.range / 2, isFitted: true });
    this.redraw();
  }

  wheel(event) {
    if (event.ctrlKey || event.metaKey) super.wheel(event);
    else this.pan(event.deltaX, event.deltaY * (event.deltaMode ? 20 : 1));
  }

  centreOn({ sketch, fields }) {
    if (sketch.track !== this.track) this.show(sketch.track);
    const x = fields.slant_range_m * (fields.side === "port" ? -1 : 1), y = (sketch.box_m[0] + sketch.box_m[1]) / 2;
    if (Math.abs(x - this.x) * this.scale > this.width * 0.45) this.x = x;
    if (Math.abs(y - this.y) * this.scale > this.height * 0.35) this.y = y;
  }

  picture(file) {
    const picture = this.pictures.get(file) ?? Object.assign(new Image(), { src: file, onload: () => this.redraw() });
    this.pictures.delete(file);
    this.pictures.set(file, picture);
    if (this.pictures.size > KEPT_PICTURES) this.pictures.delete(this.pictures.keys().next().value);
    return picture;
  }

  draw(context) {
    const halfHeight = Math.min(this.height / this.scale, this.end - this.start) / 2, slack = Math.max(this.range - this.width / this.scale / 2, 0);
    this.y = Math.min(Math.max(this.y, this.start + halfHeight), this.end - halfHeight);
    this.x = Math.min(Math.max(this.x, -slack), slack);
    this.onMove?.((this.y - this.start - halfHeight) / (this.end - this.start - 2 * halfHeight || 1));
    this.drawStrips(context);
    this.drawRulers();
    for (const contact of this.state.shown) {
      for (const [side, track, from, to, near, far] of contact.boxes) {
        const top = this.screenY(from) - 6, height = (to - from) * this.scale + 12;
        if (track !== this.track || top > this.height || top + height < 0) continue;
        const box = [this.screenX(side === "port" ? -far : near) - 6, top, (far - near) * this.scale + 12, height];
        this.label(contact.fields.id, box[0], top - 4, this.colourOf(contact));
        Object.assign(context, { strokeStyle: this.colourOf(contact), lineWidth: contact === this.state.selected ? 2.5 : 1.5 });
        context.strokeRect(...box);
        this.marks.push([contact, ...box]);
      }
    }
  }

  drawStrips(context) {
    context.fillRect(0, 0, this.width, this.height);
    for (const strip of SURVEY.tracks[this.track].strips) {
      const top = this.screenY(strip.along_m), height = strip.length_m * this.scale;
      if (top > this.height || top + height < 0) continue;
      const picture = this.picture(strip.file);
      if (!picture.naturalWidth) continue;
      context.save();
      context.translate(this.screenX(0), top);
      context.scale(strip.side === "port" ? -1 : 1, 1);
      context.drawImage(picture, 0, 0, strip.range_m * this.scale, height + 1);
      context.restore();
    }
    context.globalCompositeOperation = "overlay";
    context.fillStyle = "#d9822b";
    context.fillRect(0, 0, this.width, this.height);
    context.globalCompositeOperation = "source-over";
  }

  drawRulers() {
    const step = roundLength(70 / this.scale), reach = this.height / this.scale / 2;
    this.context.textAlign = "center";
    for (let metres = step; metres < this.range - step / 4; metres += step) {
      for (const sign of [-1, 1]) this.label(`${+metres.toFixed(1)} m`, this.screenX(sign * metres), 14, "#dde5ec");
    }
    this.context.textAlign = "left";
    for (let metres = Math.max(Math.ceil((this.y - reach + 30 / this.scale - this.start) / step), 1) * step; metres < Math.min(this.y + reach - 30 / this.scale, this.end) - this.start; metres += step) {
      this.label(`${+metres.toFixed(1)} m`, 6, this.screenY(this.start + metres), "#dde5ec");
    }
    this.label("port", 6, this.height - 8, "#dde5ec");
    this.label("starboard", this.width - 60, this.height - 8, "#dde5ec");
  }
}

class PlanView extends View {
  leastScale = 1e-5;
  footprints = [];

  // Everything surveyed at the site of this track.
  show(track) {
    const site = SURVEY.tracks[track].footprints[0]?.[1];
    if (site === this.site) return;
    const footprints = SURVEY.tracks.flatMap((other) => other.footprints).filter((footprint) => footprint[1] === site);
    Object.assign(this, { site, footprints, isFitted: false });
    this.redraw();
  }

  fit() {
    const corners = this.footprints.flatMap((footprint) => footprint[2]);
    const [west, east, south, north] = [[0, Math.min], [0, Math.max], [1, Math.min], [1, Math.max]].map(
      ([axis, pick]) => corners.reduce((bound, corner) => pick(bound, corner[axis]), corners[0]?.[axis] ?? 0));
    const scale = 0.88 * Math.min(this.width / (east - west + 1), this.height / (north - south + 1));
    Object.assign(this, { x: (west + east) / 2, y: -(south + north) / 2, scale, isFitted: true });
  }

  draw(context) {
    if (!this.footprints.length) return this.label("No navigation in this log", 12, 22, COLOURS.dim);
    const left = this.screenX(0), top = this.screenY(0);
    const trace = (points) => {
      context.beginPath();
      for (const [east, north] of points) context.lineTo(left + east * this.scale, top - north * this.scale);
    };
    for (const [state, , corners] of this.footprints) {
      if (state === "gap") continue;
      trace(corners.slice(0, 4));
      context.fillStyle = context.strokeStyle = state === "searched" ? "#22566b" : "#7a5a22";
      context.fill();
      context.stroke();
    }
    context.strokeStyle = "#dde5ec";
    for (const [, , corners] of this.footprints) {
      trace(corners.slice(4));
      context.stroke();
    }
    for (const contact of this.state.shown.filter(({ point }) => point?.[0] === this.site)) {
      const [[east, north]] = contact.point[1], x = left + east * this.scale, y = top - north * this.scale;
      context.beginPath();
      context.arc(x, y, contact === this.state.selected ? 5.5 : 3.5, 0, 2 * Math.PI);
      Object.assign(context, { fillStyle: this.colourOf(contact), strokeStyle: "#000" });
      context.fill();
      context.stroke();
      this.marks.push([contact, x - 6, y - 6, 12, 12]);
    }
    const metres = roundLength(40 / this.scale);
    this.label(`${metres} m`, 10, this.height - 14, COLOURS.dim);
    context.fillRect(10, this.height - 9, metres * this.scale, 2);
    this.label("N ↑", this.width - 30, 18, COLOURS.dim);
  }
}
