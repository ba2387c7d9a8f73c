export interface Series {
  readonly name: string;
  /** The line breaks off where a value is null. */
  readonly points: readonly (readonly [x: number, y: number | null])[];
}

/** Steps over time. Each value holds until the next. Only the lines stretch, so the labels are as large on a phone. */
export function Chart({
  title,
  series,
  xLabel,
  yLabel,
}: {
  title: string;
  series: readonly Series[];
  xLabel: (x: number) => string;
  yLabel: (y: number) => string;
}) {
  const points = series.flatMap((each) => each.points);
  const [first, last] = [Math.min(...points.map(([x]) => x)), Math.max(...points.map(([x]) => x))];
  const highest = Math.max(...points.map(([, y]) => y ?? 0)) || 1;
  const unit = 10 ** Math.floor(Math.log10(highest / 4));
  const step = unit * [1, 2, 5, 10].find((each) => each * unit * 4 >= highest)!;
  const ticks = Array.from({ length: Math.ceil(highest / step) + 1 }, (_, index) => index * step);
  const xOf = (x: number) => ((100 * (x - first)) / (last - first || 1)).toFixed(2);
  const yOf = (y: number) => (100 - (100 * y) / ticks.at(-1)!).toFixed(2);
  return (
    <figure class="chart">
      <svg role="img" aria-label={title}>
        {ticks
          // Halves of a whole number would be labelled twice.
          .filter((y, at) => at === 0 || yLabel(y) !== yLabel(ticks[at - 1]!))
          .map((y) => (
            <>
              <line x1="0" x2="100%" y1={`${yOf(y)}%`} y2={`${yOf(y)}%`} />
              <text x="-8" y={`${yOf(y)}%`} dy="0.3em" text-anchor="end">
                {yLabel(y)}
              </text>
            </>
          ))}
        {["start", "middle", "end"].map((anchor, at) => (
          <text x={`${50 * at}%`} y="100%" dy="1.5em" text-anchor={anchor}>
            {xLabel(first + (at * (last - first)) / 2)}
          </text>
        ))}
        <svg viewBox="0 0 100 100" preserveAspectRatio="none">
          {series.map((each, index) => (
            <path
              class={`series${index}`}
              d={each.points
                .map(([x, y], at, all) => {
                  const isDrawing = (all[at - 1]?.[1] ?? null) !== null;
                  if (y === null) return isDrawing ? `H${xOf(x)}` : "";
                  return isDrawing ? `H${xOf(x)}V${yOf(y)}` : `M${xOf(x)} ${yOf(y)}`;
                })
                .join("")}
            />
          ))}
        </svg>
      </svg>
      <figcaption>
        {series.map(({ name }, index) => (
          <span class={`series${index}`}>{name}</span>
        ))}
      </figcaption>
    </figure>
  );
}
