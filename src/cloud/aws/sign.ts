import { STSClient } from "@aws-sdk/client-sts";
import { SignatureV4 } from "@smithy/signature-v4";

/** Gives the headers that sign a GET, with the credentials that any AWS client here would use. */
export function requestSigner(service: string, region: string | undefined) {
  const signer = new SignatureV4({ ...new STSClient({ region }).config, service });
  return async ({ protocol, host, hostname, pathname: path, searchParams }: URL) => {
    const query = Object.fromEntries(searchParams);
    const request = { method: "GET", protocol, hostname, path, query, headers: { host } };
    const { host: _host, ...headers } = (await signer.sign(request)).headers;
    return headers;
  };
}
