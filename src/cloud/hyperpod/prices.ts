import { paginateGetProducts } from "@aws-sdk/client-pricing";
import { collect, type Aws } from "../aws/clients.ts";
import { readProduct } from "../aws/products.ts";

/** An `ml.*` type has a price for each use of SageMaker. Undefined if none of them is for clusters. */
export async function clusterPrice(
  { pricing: client, region: regionCode }: Aws,
  instanceName: string,
): Promise<number | undefined> {
  const Filters = Object.entries({ regionCode, instanceName }).map(([Field, Value]) => ({
    Type: "TERM_MATCH" as const,
    Field,
    Value,
  }));
  const products = await collect(
    paginateGetProducts({ client }, { ServiceCode: "AmazonSageMaker", Filters }),
    (page) => page.PriceList,
  );
  return products
    .map(readProduct)
    .find((each) => each?.attributes.usagetype?.endsWith(`Cluster:${instanceName}`))?.price;
}
