import type { NodeClaim } from "../api/node-claim.ts";
import type { NodeClass } from "../api/node-class.ts";
import type { ClassRef } from "../api/node-template.ts";
import type { CloudProvider, LaunchRequest, ListedInstance, OnInterruption } from "./provider.ts";

/** Several providers as one. Each class, claim and instance goes to the provider of its kind. */
export class Clouds implements CloudProvider {
  readonly #byKind: ReadonlyMap<string, CloudProvider>;

  /** By the kind of class. */
  constructor(byKind: ReadonlyMap<string, CloudProvider>) {
    this.#byKind = byKind;
  }

  serves(ref: Pick<ClassRef, "group" | "kind">): boolean {
    return this.#all.some((each) => each.serves(ref));
  }

  owns(providerId: string): boolean {
    return this.#all.some((each) => each.owns(providerId));
  }

  resolveNodeClass(nodeClass: NodeClass) {
    return this.#for(nodeClass).resolveNodeClass(nodeClass);
  }

  releaseNodeClass(nodeClass: NodeClass) {
    return this.#for(nodeClass).releaseNodeClass(nodeClass);
  }

  instanceTypes(nodeClass: NodeClass) {
    return this.#for(nodeClass).instanceTypes(nodeClass);
  }

  suppliesOf(nodeClass: NodeClass) {
    return this.#for(nodeClass).suppliesOf?.(nodeClass) ?? [];
  }

  impairedZones(): ReadonlySet<string> {
    return new Set(this.#all.flatMap((each) => [...(each.impairedZones?.() ?? [])]));
  }

  launch(request: LaunchRequest) {
    return this.#for(request.nodeClass).launch(request);
  }

  async get(providerId: string) {
    return this.#owning(providerId).get(providerId);
  }

  findLaunched(claim: NodeClaim) {
    return this.#for(claim.spec.nodeClassRef).findLaunched(claim);
  }

  tokensOf(claim: NodeClaim): string[] {
    return (
      this.#byKind.get(claim.spec.nodeClassRef.kind)?.tokensOf?.(claim) ?? [claim.metadata.uid]
    );
  }

  async list(): Promise<ListedInstance[]> {
    return (await Promise.all(this.#all.map((each) => each.list()))).flat();
  }

  async registered(providerId: string, nodeName: string) {
    return this.#owning(providerId).registered(providerId, nodeName);
  }

  driftOf(claim: NodeClaim, nodeClass: NodeClass) {
    return this.#for(nodeClass).driftOf(claim, nodeClass);
  }

  async successorOf(claim: NodeClaim) {
    return this.#for(claim.spec.nodeClassRef).successorOf?.(claim);
  }

  async terminate(providerId: string) {
    return this.#owning(providerId).terminate(providerId);
  }

  async release(claim: NodeClaim) {
    return this.#for(claim.spec.nodeClassRef).release?.(claim) ?? true;
  }

  async prepare(): Promise<void> {
    for (const each of this.#all) await each.prepare?.();
  }

  async run(signal: AbortSignal, onInterruption: OnInterruption): Promise<void> {
    await Promise.all(this.#all.map((each) => each.run(signal, onInterruption)));
  }

  get #all(): CloudProvider[] {
    return [...new Set(this.#byKind.values())];
  }

  #for({ kind }: { kind: string }): CloudProvider {
    return this.#byKind.get(kind)!;
  }

  #owning(providerId: string): CloudProvider {
    const owner = this.#all.find((each) => each.owns(providerId));
    if (owner === undefined) throw new Error(`no provider has ${providerId}`);
    return owner;
  }
}
