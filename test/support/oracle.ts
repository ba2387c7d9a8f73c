/** Random worlds with a few rules, and a judge and a brute force that share no code with the planner. */
import { dice } from "./dice.ts";
import {
  apartFrom,
  daemonSet,
  HOST,
  instanceType,
  near,
  node,
  pod,
  pool,
  spreadBy,
  ZONE,
} from "./objects.ts";

const ZONES = ["a", "b", "c"];
const RULES = {
  none: () => ({}),
  zoneA: () => ({ nodeSelector: { [ZONE]: "a" } }),
  alonePerHost: (app) => apartFrom(HOST, app),
  alonePerZone: (app) => apartFrom(ZONE, app),
  oneZone: (app) => near(ZONE, app),
  overZones: (app) => spreadBy(ZONE, app),
};
const total = (values, amountOf) => values.reduce((sum, value) => sum + amountOf(value), 0);

export function simpleWorld(seed: number, podCount: number, { limited = false } = {}) {
  const { pick, times, upTo, chance } = dice(seed);
  const sizes = [2, 4, 6, 12].map((cpu) => ({ cpu, gib: cpu * pick(2, 4, 8) }));
  const offers = sizes.flatMap(({ cpu, gib }) =>
    ZONES.map((zone) => ({ type: `c${cpu}`, zone, cpu, gib, cents: cpu * 4 + gib / 2 + upTo(6) })),
  );
  const types = sizes.map(({ cpu, gib }) => ({
    ...instanceType(`c${cpu}`, cpu, 0, { memory: `${gib}Gi` }),
    offerings: offers
      .filter((offer) => offer.cpu === cpu)
      .map(({ zone, cents }) => ({ zone, capacityType: "on-demand", price: cents / 100 })),
  }));

  const daemonCpu = pick(0, 0.25, 0.5);
  const hosts = times(pick(0, 0, 1), () => ({ zone: pick(...ZONES), cpu: pick(2, 3), gib: 64 }));
  const cpuLimit = limited && chance(0.5) ? 6 + upTo(podCount) : Infinity;
  const pods = [];
  for (let app = 0; pods.length < podCount; app++) {
    const spec = {
      app: `app${app}`,
      cpu: pick(0.5, 1, 1.5, 2.5, 3.5),
      gib: pick(1, 2, 5, 9),
      rule: pick("none", "none", ...Object.keys(RULES)),
    };
    const replicas = Math.min(
      podCount - pods.length,
      1 + upTo(spec.rule === "alonePerZone" ? 2 : podCount / 3),
    );
    pods.push(...times(replicas, (index) => ({ ...spec, name: `${spec.app}-${index}` })));
  }
  const objects = [
    pool("general", { limits: cpuLimit < Infinity ? { cpu: cpuLimit } : undefined }),
    ...(daemonCpu > 0 ? [daemonSet("agent", { cpu: `${daemonCpu}` })] : []),
    ...hosts.map(({ zone, cpu }) => node("old", { zone, cpu: `${cpu}` })),
    ...pods.map(({ name, app, cpu, gib, rule }) =>
      pod(name, { cpu: `${cpu}`, memory: `${gib}Gi`, labels: { app }, ...RULES[rule](app) }),
    ),
  ];
  return { objects, types, offers, hosts, pods, daemonCpu, cpuLimit };
}

/** Each place is an offer or a host, with its `pods`. Spreads are judged over `zones`. */
export function violation({ pods, daemonCpu, cpuLimit }, places, zones = ZONES) {
  if (total(places, ({ cents, cpu }) => (cents ? cpu : 0)) > cpuLimit) return "over the limit";
  for (const place of places) {
    if (total(place.pods, ({ cpu }) => cpu) + daemonCpu > place.cpu) return "out of cpu";
    if (total(place.pods, ({ gib }) => gib) > place.gib) return "out of memory";
  }
  for (const [app, rule] of new Map(pods.map((each) => [each.app, each.rule]))) {
    const countOn = (place) => place.pods.filter((each) => each.app === app).length;
    const inZone = (zone) => total(places, (place) => (place.zone === zone ? countOn(place) : 0));
    const broken = {
      zoneA: () => inZone("b") + inZone("c") > 0,
      alonePerHost: () => places.some((place) => countOn(place) > 1),
      alonePerZone: () => ZONES.some((zone) => inZone(zone) > 1),
      oneZone: () => ZONES.filter(inZone).length > 1,
      overZones: () => Math.max(...zones.map(inZone)) - Math.min(...zones.map(inZone)) > 1,
    };
    if (broken[rule]?.()) return { app, rule };
  }
  return undefined;
}

export function placesOf(world, plan) {
  const podsOf = (names = []) =>
    names.map((key) => world.pods.find(({ name }) => key === `default/${name}`));
  const offerOf = ({ instanceType: type, zone }) =>
    world.offers.find((each) => each.type === type && each.zone === zone);
  return [
    ...world.hosts.map((host) => ({ ...host, pods: podsOf(plan.existingNodes[0]?.pods) })),
    ...plan.nodes.map((each) => ({ ...offerOf(each), pods: podsOf(each.pods) })),
  ];
}

/** The cost in dollars of the cheapest valid plan for all the pods. */
export function bruteForce(world): number {
  let best = Infinity;
  const places = world.hosts.map((host) => ({ ...host, pods: [] }));
  (function place(index, cents) {
    if (cents >= best) return;
    const next = world.pods[index];
    if (next === undefined) {
      if (violation(world, places) === undefined) best = cents;
      return;
    }
    for (const { pods } of places.slice()) {
      pods.push(next);
      place(index + 1, cents);
      pods.pop();
    }
    for (const offer of world.offers) {
      places.push({ ...offer, pods: [next] });
      place(index + 1, cents + offer.cents);
      places.pop();
    }
  })(0, 0);
  return best / 100;
}
