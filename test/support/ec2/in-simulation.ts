/** The real AWS provider and SDK clients in a simulation. Calls skip only the wire, which a virtual clock cannot wait for. */
import { writingOnlyIf } from "../../../src/cloud/aws/leading.ts";
import { AwsProvider } from "../../../src/cloud/aws/provider.ts";
import { EC2NodeClasses } from "../../../src/cloud/ec2/class-kind.ts";
import { connect } from "../../../src/cloud/aws/clients.ts";
import { Link } from "../../../src/simulation/link.ts";
import { Replica } from "../../../src/simulation/replica.ts";
import { dice } from "../dice.ts";
import { simulate } from "../simulating.ts";
import { memoryAccount } from "./memory.ts";

const SETTINGS = {
  clusterName: "test",
  interruptionQueue: "test",
  vmMemoryOverhead: 0.075,
  reservedEnis: 0,
  amiRefreshMs: 60_000,
  subnetRefreshMs: 60_000,
  reservedCapacity: true,
  besideKarpenter: false,
};

/** `carry` takes one attempt at a call to the account and back. Returns what a replica's `seeing` takes. */
export async function awsWiring(
  account,
  { setup, clock, log, carry, isLeading = () => true, settings = {}, hasBilling = false },
) {
  process.env.AWS_EC2_METADATA_DISABLED = "true";
  const credentials = { accessKeyId: "test", secretAccessKey: "test" };
  const aws = await connect(
    { endpoint: "http://127.0.0.1:1", region: "us-east-1", credentials },
    clock,
  );
  const { ec2, eks, iam, sqs, ssm, zonalShift, pricing } = aws;
  // Loading these takes real time, in which a virtual clock that is running would race ahead.
  const billing = hasBilling ? await aws.billing() : undefined;
  const ofBilling = billing ? [billing.savingsPlans, billing.costExplorer] : [];
  for (const client of [ec2, eks, iam, sqs, ssm, zonalShift, pricing, ...ofBilling]) {
    const maxAttempts = await client.config.maxAttempts();
    const answer = (_, context) => {
      const [service, action] = [
        client.config.serviceId,
        context.commandName.replace(/Command$/, ""),
      ];
      const once = ({ input }) => carry(() => account.handle(service, action, input));
      const attempt = client === ec2 ? writingOnlyIf(isLeading)(once, context) : once;
      // It retries as the SDK does, and as there only the last failure shows.
      return async (args) => {
        for (let attempts = 1; ; attempts++) {
          try {
            return { output: await attempt(args) };
          } catch (error) {
            const { httpStatusCode } = error.$metadata ?? {};
            error.$metadata = { httpStatusCode, attempts };
            if (httpStatusCode < 500 || attempts === maxAttempts) throw error;
            await clock.sleep((httpStatusCode === 503 ? 250 : 50) * 2 ** attempts);
          }
        }
      };
    };
    client.middlewareStack.add(answer, { step: "initialize", priority: "low" });
  }
  return (_, cluster) =>
    new AwsProvider({
      settings: { ...SETTINGS, ...settings },
      aws,
      builtIn: setup.catalog,
      client: { get: async () => undefined, serverVersion: async () => "1.34" },
      clusterUid: () => cluster.namespaces.get("kube-system").metadata.uid,
      claims: cluster.claims,
      daemonSets: cluster.daemonSets,
      classes: cluster.classesOf(EC2NodeClasses),
      clock,
      log,
    });
}

const LEG_MS = 30;

/** A simulation on AWS in fair weather, with the polls of a real controller. `intercept` can stand in for any call. */
export async function simulateOnAws(objects, { aws: settings, prepare, limiter, ...options } = {}) {
  const polls = {
    driftCheckIntervalMs: 300_000,
    classRefreshIntervalMs: 60_000,
    garbageCollectionIntervalMs: 30_000,
  };
  const sim = simulate(objects, { ...polls, ...options });
  const { simulation, clock } = sim;
  const { setup, world } = simulation;
  simulation.kill();
  const account = memoryAccount(sim, dice(options.seed ?? 1).roll);
  prepare?.(account);
  let stop;
  const onAws = {
    ...sim,
    account,
    intercept: (_service, _action, _input, next) => next(),
    callsTo: (name) =>
      account.received.filter(({ action, input }) => action === name && !input.DryRun),
    living: () =>
      [...account.instances.values()].filter(({ State }) => State.Name !== "terminated"),
    /** As after `kill -9`. */
    async restart() {
      stop?.();
      let isDead = false;
      const carry = async (call) => {
        await clock.sleep(LEG_MS);
        if (isDead) await new Promise(() => undefined);
        return call().finally(() => clock.sleep(LEG_MS));
      };
      const handle = async (...call) => onAws.intercept(...call, () => account.handle(...call));
      const log = setup.log.child({});
      const seeing = await awsWiring(
        { handle },
        { setup, clock, log, carry, settings, hasBilling: true },
      );
      const link = new Link(world.server, () => clock.sleep(4));
      const own = limiter?.(clock);
      const transport = {
        call: async (call) => (await own?.take(), link.call(call)),
        stream: (...given) => link.stream(...given),
      };
      const replica = new Replica(setup, world, { transport, clock, seeing });
      stop = () => [(isDead = true), (log.level = "silent"), link.cut(), replica.stop()];
    },
  };
  await onAws.restart();
  return onAws;
}
