// What a drag on the waterfall does while a tool is in hand. A point is [across, along] in metres; port is negative.
"use strict";

const groundOf = (slant_m, drop_m) => Math.sqrt(Math.max(slant_m ** 2 - drop_m ** 2, 0));

function boxBetween(track, from, to) {
  const side = from[0] + to[0] < 0 ? "port" : "starboard", sign = side === "port" ? -1 : 1;
  const [near_m, far_m] = [from[0], to[0]].map((across) => Math.max(sign * across, 0)).sort((a, b) => a - b);
  const along_m = Math.abs(to[1] - from[1]), middle = (from[1] + to[1]) / 2, at = ruler.at(track, side, middle);
  const isSeen = SURVEY.tracks[track].strips.some((strip) => strip.side === side && strip.along_m <= middle && middle <= strip.along_m + strip.length_m && near_m < strip.range_m);
  if (!at || !isSeen || Math.min(along_m, far_m - near_m) < 0.1) return null;
  // The box holds the shadow too, so the object is taken to be no wider than it is long.
  const width_m = Math.min(along_m, far_m - near_m);
  const box = { log: at.log, ping: at.ping, slant_m: round(near_m + width_m / 2), along_m: round(along_m), near_m: round(near_m), far_m: round(far_m) };
  return { side, spacing_m: at.spacing_m, box, length_m: box.along_m, width_m: round(width_m) };
}

// Both ends as ground range and distance along track.
function onGround(track, from, to) {
  const at = ruler.at(track, from[0] + to[0] < 0 ? "port" : "starboard", (from[1] + to[1]) / 2), drop_m = at?.drop_m ?? 0;
  return { drop_m, ends: [from, to].map(([across, along]) => [Math.sign(across) * groundOf(across, drop_m), along]) };
}

// Each returns the contact to select, and what to say.
const TOOLS = {
  add: {
    isBox: true,
    hint: "Drag a box round the object and its shadow.",
    use(track, from, to) {
      const drawn = boxBetween(track, from, to);
      if (!drawn) return [null, "That box holds no seabed."];
      const { log, ping, slant_m } = drawn.box;
      const [contact, isNew] = review.add({ ...drawn, log, ping, slant_m, size_m: drawn.length_m, verdict: "accepted", is_added: true });
      return [contact, isNew ? "Added and accepted. Replay with --review to give it a position and an id." : `That is contact ${contact.fields.id} already.`];
    },
  },
  box: {
    isBox: true,
    needsContact: true,
    hint: "Drag a new box round the selected contact and its shadow.",
    use(track, from, to, contact) {
      const drawn = boxBetween(track, from, to);
      if (!drawn || drawn.side !== (contact.mark ?? contact.fields).side) return [null, "Draw the box on the contact's own side."];
      review.change(contact, { box: drawn.box, length_m: drawn.length_m, width_m: drawn.width_m });
      return [contact, "Box corrected."];
    },
  },
  length: {
    needsContact: true,
    hint: "Drag from one end of the selected contact to the other.",
    use(track, from, to, contact) {
      const [first, last] = onGround(track, from, to).ends, length_m = round(Math.hypot(last[0] - first[0], last[1] - first[1]));
      review.change(contact, { length_m });
      return [contact, `Length ${length_m} m.`];
    },
  },
  shadow: {
    needsContact: true,
    hint: "Drag from where the selected contact's shadow begins to where it ends.",
    use(track, from, to, contact) {
      const { drop_m, ends } = onGround(track, from, to), [near, far] = ends.map(([across]) => Math.abs(across)).sort((a, b) => a - b);
      // By similar triangles, along the ray that grazes the object's top.
      const [top, tip] = [from[0], to[0]].map(Math.abs).sort((a, b) => a - b), height_m = drop_m ? round(drop_m * (tip - top) / tip) : null;
      review.change(contact, { shadow_length_m: round(far - near), height_m });
      return [contact, `Shadow ${round(far - near)} m${height_m === null ? ". With no altitude it gives no height" : `, so ${height_m} m high`}.`];
    },
  },
};
