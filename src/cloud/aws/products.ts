import { z } from "zod";

const dimensions = z.record(
  z.string(),
  z.object({ pricePerUnit: z.record(z.string(), z.string()) }),
);
const product = z.object({
  product: z.object({
    attributes: z.object({ instanceType: z.string().optional(), usagetype: z.string().optional() }),
  }),
  terms: z.object({ OnDemand: z.record(z.string(), z.object({ priceDimensions: dimensions })) }),
});

/** An entry of the Pricing API's list. Undefined if it has no on-demand price. */
export function readProduct(text: unknown) {
  const { data } = product.safeParse(JSON.parse(String(text)));
  const price = Object.values(data?.terms.OnDemand ?? {})
    .flatMap(({ priceDimensions }) => Object.values(priceDimensions))
    .map(({ pricePerUnit }) => Number(pricePerUnit.USD ?? pricePerUnit.CNY))
    .find((amount) => amount > 0);
  return data && price ? { attributes: data.product.attributes, price } : undefined;
}
