/** Seeded damage to valid input, for the tests of parsers. */
import { dice } from "./dice.ts";

const ODDITIES = [
  " ",
  "\n",
  "\0",
  "-",
  ".",
  ",",
  "*",
  "/",
  '"',
  "\\",
  "{",
  "}",
  "[",
  "=",
  "e",
  "0",
  "é",
  "😀",
  "__proto__",
  "9".repeat(400),
  "a".repeat(50_000),
];

export async function forSeeds(count, check) {
  for (let seed = 1; seed <= count * Number(process.env.JOINER_SCALE ?? 1); seed++) {
    const luck = dice(seed);
    const damage = (text: string) => {
      const at = luck.upTo(text.length);
      const [before, after] = [text.slice(0, at), text.slice(at)];
      const piece = after.slice(0, 1 + luck.upTo(3));
      return luck.pick(
        before,
        before + after.slice(1),
        before + luck.pick(...ODDITIES) + after,
        before + piece.repeat(luck.pick(1, 12, 5000)) + after,
      );
    };
    try {
      await check({ ...luck, damage });
    } catch (error) {
      throw new Error(`seed ${seed}: ${error.message.slice(0, 500)}`, { cause: error });
    }
  }
}
