/** Stands between the real SDK and moto. It adds what moto lacks, and injects faults. */
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const xml = (value) =>
  Array.isArray(value)
    ? value.map((item) => `<item>${xml(item)}</item>`).join("")
    : typeof value === "object"
      ? Object.entries(value)
          .map(([name, field]) => `<${name}>${xml(field)}</${name}>`)
          .join("")
      : String(value);

export const ec2Reply = (fields) => ({ status: 200, body: `<Response>${xml(fields)}</Response>` });
export const ec2Error = (status, Code, Message = "injected") => ({
  status,
  body: `<Response>${xml({ Errors: { Error: { Code, Message } } })}</Response>`,
});
export const jsonReply = (fields, status = 200) => ({ status, body: JSON.stringify(fields) });
/** The request takes effect, and the connection breaks before the reply. */
export const LOST = { status: 0, body: "" };

/** A CreateFleet request's overrides. */
export function overridesOf(params: URLSearchParams) {
  return [...params]
    .filter(([key]) => /Overrides\.\d+\.InstanceType$/.test(key))
    .map(([key, instanceType]) => ({
      instanceType,
      subnetId: params.get(key.replace("InstanceType", "SubnetId")),
    }));
}

/** A reply of 200 in which every override has failed. */
export const fleetErrors = (params, errorCode) =>
  ec2Reply({
    errorSet: overridesOf(params).map((overrides) => ({
      errorCode,
      errorMessage: "injected",
      launchTemplateAndOverrides: { overrides },
    })),
  });

const EKS_READS = {
  "access-entries": "ListAccessEntries",
  "pod-identity-associations": "ListPodIdentityAssociations",
  "pod-identity-associations/": "DescribePodIdentityAssociation",
  "addons/": "DescribeAddon",
};

export async function startProxy(motoUrl: string) {
  /** Each may answer a call, change its `params` or the answer that `next` gives, or stand aside. */
  const rules = [];
  const calls = [];
  async function serve(request, response) {
    const body = await text(request);
    const service = /Credential=[^/]*\/[^/]*\/[^/]*\/([^/]*)/.exec(
      request.headers.authorization ?? "",
    )?.[1];
    const params = new URLSearchParams(body);
    const target = request.headers["x-amz-target"]?.split(".").at(-1);
    const ofPath = {
      eks:
        request.method === "GET"
          ? (EKS_READS[/^\/clusters\/[^/]+\/([^/?]+\/?)/.exec(request.url)?.[1]] ??
            "DescribeCluster")
          : "CreateCluster",
      "arc-zonal-shift": "GetManagedResource",
      savingsplans: request.url.slice(1),
    }[service];
    const call = {
      action: `${service}:${target ?? ofPath ?? params.get("Action")}`,
      url: request.url,
      params,
      json: (target || service === "savingsplans") && JSON.parse(body),
    };
    calls.push(call);

    async function answer([rule, ...rest]) {
      if (rule)
        return (
          ([call.action, "*"].includes(rule.action) &&
            (await rule.handle(call, () => answer(rest)))) ||
          answer(rest)
        );
      const headers = Object.fromEntries(
        Object.entries(request.headers).filter(([name]) =>
          /^(authorization|content-type|x-amz)/.test(name),
        ),
      );
      const reply = await fetch(motoUrl + request.url, {
        method: request.method,
        headers,
        body: (service === "ec2" ? params.toString() : body) || undefined,
      });
      return {
        status: reply.status,
        body: await reply.text(),
        errorType: reply.headers.get("x-amzn-errortype"),
      };
    }
    const reply = await answer(rules).catch(() => LOST);
    if (reply === LOST) return void response.destroy();
    response
      .writeHead(reply.status, reply.errorType ? { "x-amzn-errortype": reply.errorType } : {})
      .end(reply.body);
  }
  const server = createServer((request, response) => void serve(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    calls,
    callsTo: (action) =>
      calls.filter((call) => call.action === action && !call.params.get("DryRun")),
    /** Later rules come first. Returns a function that takes the rule away. */
    on(action, handle) {
      const rule = { action, handle };
      rules.unshift(rule);
      return () => rules.includes(rule) && rules.splice(rules.indexOf(rule), 1);
    },
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}
