// Seeded inputs, shared by the page and by Node.
export const START = 1783080000000;

export function generator(seed) {
  return () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

/** Three noisy series on one time axis. A `rough` one has irregular steps, about 60 gaps and 2% late arrivals. */
export function series(length, isRough) {
  const random = generator(length);
  const times = new Float64Array(length);
  for (let index = 0, time = START; index < length; index++) {
    times[index] = time;
    time += !isRough
      ? 1000
      : random() < 60 / length
        ? 4000 + Math.floor(random() * length * 3)
        : 500 + Math.floor(random() * 1000);
  }
  const values = [0, 1, 2].map((line) => {
    let drift = 0;
    return times.map(
      (_, index) =>
        30 * line +
        12 * Math.sin((index / length) * (9 + 5 * line)) +
        (drift = 0.95 * drift + random() - 0.5) +
        6 * random(),
    );
  });
  return { times, values, interval: 1000, isLate: isRough && Uint8Array.from(times, () => random() < 0.02) };
}

/** JSON frames of `size` readings from `channels` channels at 1 Hz, with shares that come late and twice. */
export function frames({ count, size = 500, channels = 50, late = 0, twice = 0, write = JSON.stringify }) {
  const random = generator(channels);
  const sent = [];
  for (let index = 0; index < count; index++) {
    const [channel, time] = [index % channels, START + Math.floor(index / channels) * 1000];
    const reading = {
      source: `gateway-${channel % 5}`,
      channel: `tag-${channel}`,
      time,
      value: Math.round(random() * 1e5) / 1e3,
    };
    sent.push([time + (random() < late ? 1000 + random() * 60_000 : 0), reading]);
    if (random() < twice) sent.push([time + random() * 20_000, reading]);
  }
  sent.sort((one, other) => one[0] - other[0]);
  const result = [];
  for (let start = 0; start < sent.length; start += size) {
    const part = sent.slice(start, start + size);
    // Joined from bytes, so that every contestant gets a flat string, as from a socket.
    const text = new TextDecoder().decode(
      new TextEncoder().encode(write(size === 1 ? part[0][1] : part.map((one) => one[1]))),
    );
    result.push({ now: Math.ceil(part.at(-1)[0]) + 50, text, length: part.length });
  }
  return result;
}
