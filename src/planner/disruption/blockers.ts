import type { Payback } from "../../model/demand/payback.ts";
import type { NodeBlocker } from "../../model/disruption/fleet.ts";
import type { Preference } from "../../model/pods/pod-class.ts";
import type { WhyNot } from "../explain/why-not.ts";

/** Why a node that is free to go is better left. Prices are dollars per hour. */
export type SearchBlocker =
  | { code: "PodHasNoPlace"; pod: string; reasons: readonly WhyNot[] }
  | { code: "NothingCheaper"; price: number }
  | {
      code: "SavingTooSmall";
      saving: number;
      needed: number;
      payback: Payback;
      evictions: number;
      /** The move was ruled out before any packing, which might not have found even this saving. */
      isEstimate: boolean;
    }
  | { code: "SpotToSpotDisabled" | "TakesMovedPods" | "NotSearchedYet" }
  | { code: "ReplicasTogether"; workload: string; domain: "node" | "zone" }
  | { code: "PreferenceKept"; pod: string; preference: Preference; saving: number }
  | { code: "WantedAgain"; pool: string; untilMs: number }
  | { code: "TooFewCheaperTypes"; found: number; wanted: number }
  | { code: "MinValuesUnmet" | "OnDemandFloor" | "NoSpareNode" | "BudgetInUse"; pool: string };

/** Why a node is still there. */
export type Blocker = NodeBlocker | SearchBlocker;
