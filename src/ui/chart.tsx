export interface Series {
  readonly name: string;
  /** The line breaks off where a value is null. */
  readonly points: readonly (readonly [x: number, y: number | null])[];
}

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [220, 64, 10, 10, 26];

/** Steps over time. Each value holds until the next. */
export function Chart({
  title,
  series,
  xLabel,
  yLabel,
  width = 1120,
}: {
  title: string;
  series: readonly Series[];
  xLabel: (x: number) => string;
  yLabel: (y: number) => string;
  width?: number;
}) {
  const points = series.flatMap((each) => each.points);
  const [first, last] = [Math.min(...points.map(([x]) => x)), Math.max(...points.map(([x]) => x))];
  const highest = Math.max(...points.map(([, y]) => y ?? 0)) || 1;
  const unit = 10 ** Math.floor(Math.log10(highest / 4));
  const step = unit * [1, 2, 5, 10].find((each) => each * unit * 4 >= highest)!;
  const ticks = Array.from({ length: Math.ceil(highest / step) + 1 }, (_, index) => index * step);
  const xOf = (x: number) =>
    (LEFT + ((width - LEFT - RIGHT) * (x - first)) / (last - first || 1)).toFixed(1);
  const yOf = (y: number) =>
    (HEIGHT - BOTTOM - ((HEIGHT - TOP - BOTTOM) * y) / ticks.at(-1)!).toFixed(1);
  return (
    <figure class="chart">
      <svg viewBox={`0 0 ${width} ${HEIGHT}`} role="img" aria-label={title}>
        {ticks.map((y) => (
          <>
            <line x1={LEFT} x2={width - RIGHT} y1={yOf(y)} y2={yOf(y)} />
            <text x={LEFT - 8} y={yOf(y)} dy="0.3em" text-anchor="end">
              {yLabel(y)}
            </text>
          </>
        ))}
        {[first, first + (last - first) / 3, last - (last - first) / 3, last].map((x) => (
          <text x={xOf(x)} y={HEIGHT - 6} text-anchor={x === last ? "end" : "middle"}>
            {xLabel(x)}
          </text>
        ))}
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
      <figcaption>
        {series.map(({ name }, index) => (
          <span class={`series${index}`}>{name}</span>
        ))}
      </figcaption>
    </figure>
  );
}
