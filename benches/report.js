export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
export const short = (number) => String(Number(number.toPrecision(3)));

/** Prints a result beside its target, where it has one. */
export function report(what, figures, ratio, target) {
  const verdict = target === undefined ? "" : ` (target ${target}x: ${ratio >= target ? "met" : "MISSED"})`;
  console.log(`${what}: ${figures}${ratio === undefined ? "" : `; ${short(ratio)}x${verdict}`}`);
}

/** Runs each contestant in turn, `rounds` times over, and returns each one's median. */
export async function alternate(contestants, rounds) {
  const results = Object.fromEntries(Object.keys(contestants).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, run] of Object.entries(contestants)) results[name].push(await run(round));
  }
  return Object.fromEntries(Object.entries(results).map(([name, numbers]) => [name, median(numbers)]));
}
