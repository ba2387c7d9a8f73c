/** All the luck in a simulation, so that its seed replays it. */
export class Chance {
  #state: number;

  constructor(seed: number) {
    this.#state = (Math.abs(Math.trunc(seed)) * 2_654_435_761) % 2_147_483_647 || 1;
  }

  /** In [0, 1). */
  roll(): number {
    return (this.#state = (this.#state * 16_807) % 2_147_483_647) / 2_147_483_647;
  }

  letters(length: number): string {
    const alphabet = "bcdfghjklmnpqrstvwxz2456789";
    return Array.from({ length }, () => alphabet.charAt(this.roll() * alphabet.length)).join("");
  }
}
