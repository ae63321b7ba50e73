// The two canvases. Each draws only what is in view, so a long log costs no more than a short one.
"use strict";

const COLOURS = { "": "#4cc9f0", accepted: "#5fd68a", rejected: "#f0706a", selected: "#ffffff", dim: "#8d9caa" };
const KEPT_PICTURES = 64, TAP_PIXELS = 6, DOT_REACH_PIXELS = 16;
const RAMP = [[190, 30, 45], [245, 205, 70], [20, 140, 140]];

function roundLength(atLeast) {
  const power = 10 ** Math.floor(Math.log10(atLeast));
  return power * [1, 2, 5, 10].find((step) => step * power >= atLeast);
}

// Pans and zooms over metres. The centre is x, y, and y runs down the screen.
class View {
  constructor(canvas, state, onPick) {
    Object.assign(this, { canvas, state, x: 0, y: 0, scale: 1, marks: [], pictures: new Map(), isFitted: false });
    this.context = canvas.getContext("2d");
    new ResizeObserver(() => this.redraw()).observe(canvas);
    this.pointers = new Map();
    this.onPick = onPick;
    canvas.onpointerdown = (event) => this.press(event);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.release(event);
    canvas.addEventListener("wheel", (event) => { event.preventDefault(); this.wheel(event); }, { passive: false });
  }

  get width() { return this.canvas.clientWidth; }
  get height() { return this.canvas.clientHeight; }
  screenX(metres) { return this.width / 2 + (metres - this.x) * this.scale; }
  screenY(metres) { return this.height / 2 + (metres - this.y) * this.scale; }

  metresAt(x, y) { return [this.x + (x - this.width / 2) / this.scale, this.y + (y - this.height / 2) / this.scale]; }

  press({ pointerId, offsetX, offsetY }) {
    this.canvas.setPointerCapture(pointerId);
    this.pointers.set(pointerId, [offsetX, offsetY]);
    // A second finger makes it a pinch, and no longer a tap or a stroke.
    this.travel = this.pointers.size > 1 ? Infinity : 0;
    this.stroke = this.tool && this.pointers.size === 1 ? [this.metresAt(offsetX, offsetY), this.metresAt(offsetX, offsetY)] : null;
  }

  move({ pointerId, offsetX, offsetY }) {
    if (!this.pointers.has(pointerId)) return;
    const [x, y] = this.pointers.get(pointerId), other = [...this.pointers].find(([id]) => id !== pointerId)?.[1];
    this.pointers.set(pointerId, [offsetX, offsetY]);
    this.travel += Math.hypot(offsetX - x, offsetY - y);
    if (other) {
      this.pan((x - offsetX) / 2, (y - offsetY) / 2);
      this.zoom((Math.hypot(offsetX - other[0], offsetY - other[1]) || 1) / (Math.hypot(x - other[0], y - other[1]) || 1), (offsetX + other[0]) / 2, (offsetY + other[1]) / 2);
    } else if (this.stroke) {
      this.stroke[1] = this.metresAt(offsetX, offsetY);
      this.redraw();
    } else this.pan(x - offsetX, y - offsetY);
  }

  release({ type, pointerId, offsetX, offsetY }) {
    const { stroke } = this;
    this.stroke = null;
    if (!this.pointers.delete(pointerId) || type === "pointercancel") return this.redraw();
    if (stroke && this.travel >= TAP_PIXELS) this.onStroke(...stroke);
    else if (this.travel < TAP_PIXELS) {
      // Of the marks under the pointer, the one whose middle is nearest.
      const hits = this.marks.filter(([, x, y, width, height]) => offsetX >= x && offsetX <= x + width && offsetY >= y && offsetY <= y + height);
      const apart = ([, x, y, width, height]) => Math.hypot(x + width / 2 - offsetX, y + height / 2 - offsetY);
      if (hits.length) this.onPick(hits.reduce((best, hit) => (apart(hit) < apart(best) ? hit : best))[0]);
    }
    this.redraw();
  }

  picture(file) {
    const picture = this.pictures.get(file) ?? Object.assign(new Image(), { src: file, onload: () => { this.redraw(); this.onLoad?.(); } });
    this.pictures.delete(file);
    this.pictures.set(file, picture);
    if (this.pictures.size > KEPT_PICTURES) this.pictures.delete(this.pictures.keys().next().value);
    return picture;
  }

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
      this.onDraw?.();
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

  // The middle of a contact's box on this track, if it has one.
  middleOf(contact) {
    const look = contact && review.boxesOf(contact).find(({ track }) => track === this.track);
    return look && [((look.box[2] + look.box[3]) / 2) * (look.side === "port" ? -1 : 1), (look.box[0] + look.box[1]) / 2];
  }

  isShowing(contact) {
    const middle = this.middleOf(contact);
    return Boolean(middle) && Math.abs(middle[0] - this.x) * this.scale <= this.width / 2 && Math.abs(middle[1] - this.y) * this.scale <= this.height / 2;
  }

  centreOn(contact) {
    const track = review.boxesOf(contact)[0]?.track ?? -1;
    if (!this.middleOf(contact) && track >= 0) this.show(track);
    const [x, y] = this.middleOf(contact) ?? [this.x, this.y];
    if (Math.abs(x - this.x) * this.scale > this.width * 0.45) this.x = x;
    if (Math.abs(y - this.y) * this.scale > this.height * 0.35) this.y = y;
  }

  zoomOnSelected(factor) {
    if (this.isShowing(this.state.selected)) [this.x, this.y] = this.middleOf(this.state.selected);
    this.zoom(factor);
  }

  draw(context) {
    const { strips, logs } = SURVEY.tracks[this.track];
    if (!strips.length) {
      const cause = logs.find((log) => log.error)?.error ?? "Nothing in this log could be searched.";
      return cause.match(/.{1,60}(\s|$)|.{60}/g).forEach((line, index) => this.label(line, 12, 24 + 16 * index, COLOURS.rejected));
    }
    const halfHeight = Math.min(this.height / this.scale, this.end - this.start) / 2, slack = Math.max(this.range - this.width / this.scale / 2, 0);
    this.y = Math.min(Math.max(this.y, this.start + halfHeight), this.end - halfHeight);
    this.x = Math.min(Math.max(this.x, -slack), slack);
    this.onMove?.((this.y - this.start - halfHeight) / (this.end - this.start - 2 * halfHeight || 1));
    this.drawStrips(context);
    this.drawRulers();
    for (const contact of this.state.shown) {
      for (const { side, track, box: [from, to, near, far] } of review.boxesOf(contact)) {
        const top = this.screenY(from) - 6, height = (to - from) * this.scale + 12;
        if (track !== this.track || top > this.height || top + height < 0) continue;
        const box = [this.screenX(side === "port" ? -far : near) - 6, top, (far - near) * this.scale + 12, height];
        this.label(contact.fields.id, box[0], top - 4, this.colourOf(contact));
        Object.assign(context, { strokeStyle: this.colourOf(contact), lineWidth: contact === this.state.selected ? 2.5 : 1.5 });
        context.strokeRect(...box);
        this.marks.push([contact, ...box]);
      }
    }
    if (this.stroke) {
      const [[x, y], [toX, toY]] = this.stroke.map(([across, along]) => [this.screenX(across), this.screenY(along)]);
      Object.assign(context, { strokeStyle: "#f5cd46", lineWidth: 2 });
      if (this.tool.isBox) context.strokeRect(x, y, toX - x, toY - y);
      else context.stroke(new Path2D(`M${x} ${y}L${toX} ${toY}`));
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

function colourOfChance(percent) {
  const [low, high] = RAMP.slice(percent < 50 ? 0 : 1), share = percent < 50 ? percent / 50 : percent / 50 - 1;
  return `rgb(${low.map((value, index) => value + share * (high[index] - value))})`;
}

// A site's mosaic, coverage and contacts. A track with no position is drawn along track instead.
class PlanView extends View {
  leastScale = 1e-5;
  footprints = [];
  unplaced = [];

  show(track, contact) {
    const site = contact?.point?.[0] ?? SURVEY.tracks[track].footprints[0]?.[1] ?? `track ${track}`;
    if (site === this.site) return;
    const footprints = SURVEY.tracks.flatMap((other) => other.footprints).filter((footprint) => footprint[1] === site);
    Object.assign(this, { site, track, footprints, unplaced: footprints.length ? [] : SURVEY.tracks[track].unplaced });
    this.paths = { track: new Path2D(), gaps: new Path2D() };
    for (const [state, , ...corners] of footprints) {
      const line = (first, stop) => Array.from({ length: stop - first }, (_, at) => `${corners[2 * (first + at)]} ${-corners[2 * (first + at) + 1]}`).join("L");
      this.paths.track.addPath(new Path2D(`M${line(4, 6)}`));
      if (state === "gap" || state === "overload") this.paths.gaps.addPath(new Path2D(`M${line(0, 4)}Z`));
    }
    this.fit();
  }

  // East and south, as the screen runs.
  placeOf(contact) {
    if (contact.point?.[0] === this.site) return [contact.point[1], -contact.point[2]];
    const look = this.unplaced.length && review.boxesOf(contact).find(({ track }) => track === this.track);
    return look ? [(contact.fields.ground_range_m ?? look.slant_m) * (look.side === "port" ? -1 : 1), look.box[0]] : null;
  }

  fit() {
    const corners = [
      ...this.footprints.flatMap(([, , ...numbers]) => [0, 2, 4, 6].map((at) => [numbers[at], -numbers[at + 1]])),
      ...this.unplaced.flatMap(([, along_m, length_m, far_m]) => [[-far_m, along_m], [far_m, along_m + length_m]]),
    ];
    const [west, east, top, bottom] = [[0, Math.min], [0, Math.max], [1, Math.min], [1, Math.max]].map(
      ([axis, pick]) => corners.reduce((bound, corner) => pick(bound, corner[axis]), corners[0]?.[axis] ?? 0));
    const scale = 0.88 * Math.min(this.width / (east - west + 1), this.height / (bottom - top + 1));
    Object.assign(this, { x: (west + east) / 2, y: (top + bottom) / 2, scale, isFitted: true });
    this.redraw();
  }

  follow(contact) {
    const place = this.placeOf(contact);
    if (place && (Math.abs(place[0] - this.x) * this.scale > this.width * 0.46 || Math.abs(place[1] - this.y) * this.scale > this.height * 0.46)) [this.x, this.y] = place;
  }

  drawMap(context) {
    const { mosaic, probability } = SURVEY.sites[this.site] ?? {}, hasCoverage = this.state.hasCoverage;
    context.save();
    context.transform(this.scale, 0, 0, this.scale, this.screenX(0), this.screenY(0));
    for (const [layer, opacity] of [[mosaic, 1], [hasCoverage && probability, mosaic ? 0.35 : 0.8]]) {
      if (!layer || !this.picture(layer.file).naturalWidth) continue;
      const [west, north, width, height] = layer.box;
      context.globalAlpha = opacity;
      context.drawImage(this.picture(layer.file), west, -north, width, height);
    }
    context.globalAlpha = 0.8;
    for (const [side, along_m, length_m, far_m, percents] of hasCoverage ? this.unplaced : []) {
      if (this.screenY(along_m) > this.height || this.screenY(along_m + length_m) < 0) continue;
      const step = ((side ? 1 : -1) * far_m) / percents.length;
      percents.forEach((percent, band) => {
        context.fillStyle = colourOfChance(percent);
        context.fillRect(band * step, along_m, step, length_m);
      });
    }
    Object.assign(context, { strokeStyle: "#dde5ec", lineWidth: 1 / this.scale });
    context.stroke(this.paths.track);
    context.strokeStyle = "#ff5cf0";
    if (hasCoverage) context.stroke(this.paths.gaps);
    context.restore();
  }

  draw(context) {
    if (!this.footprints.length && !this.unplaced.length) return this.label("Nothing in this log was searched", 12, 22, COLOURS.dim);
    this.drawMap(context);
    const dots = new Map(Object.values(COLOURS).map((colour) => [colour, new Path2D()])), taken = new Set();
    for (const contact of this.state.shown) {
      const place = this.placeOf(contact), x = place && this.screenX(place[0]), y = place && this.screenY(place[1]);
      if (!place || x < 0 || y < 0 || x > this.width || y > this.height) continue;
      this.marks.push([contact, x - DOT_REACH_PIXELS, y - DOT_REACH_PIXELS, 2 * DOT_REACH_PIXELS, 2 * DOT_REACH_PIXELS]);
      // Dots that would hide each other are drawn once.
      const isSelected = contact === this.state.selected, spot = (x >> 2) * 4096 + (y >> 2), radius = isSelected ? 5.5 : 3;
      if (taken.has(spot) && !isSelected) continue;
      taken.add(spot);
      dots.get(this.colourOf(contact)).moveTo(x + radius, y);
      dots.get(this.colourOf(contact)).arc(x, y, radius, 0, 2 * Math.PI);
    }
    for (const [colour, path] of dots) {
      Object.assign(context, { fillStyle: colour, strokeStyle: "#000", lineWidth: 1 });
      context.fill(path);
      context.stroke(path);
    }
    const metres = roundLength(40 / this.scale);
    this.label(`${metres} m`, 10, this.height - 14, COLOURS.dim);
    context.fillRect(10, this.height - 9, metres * this.scale, 2);
    if (this.footprints.length) this.label("N ↑", this.width - 30, 18, COLOURS.dim);
    else this.label("No navigation: along track", 10, 18, COLOURS.dim);
  }
}
