package replica

// A problem is logged once it has lasted warnTicks, which is longer than a start or a failover
// takes. If its cause changes, it is logged again after rewarnTicks.
const (
	warnTicks   = 60
	rewarnTicks = 400
)

// A problem is something that is wrong now, and that may be logged if it lasts.
type problem struct {
	since, loggedAt uint64 // ticks
	logged          string // its cause, if it has been logged
}

// due reports whether the problem is to be logged now. If so, it notes the problem as logged.
func (p *problem) due(now uint64, cause string) bool {
	if p.since == 0 {
		p.since = now
	}
	if now-p.since < warnTicks || cause == p.logged || p.logged != "" && now-p.loggedAt < rewarnTicks {
		return false
	}
	p.logged, p.loggedAt = cause, now
	return true
}

// problems has an instance's current problems.
type problems struct {
	leaderless problem
	absent     map[string]problem // by name
}

// logProblems logs that the replica set has no leader or, while it has one, which voters are
// missing.
func (inst *instance) logProblems() {
	log, t := inst.cfg.Logger, &inst.problems
	if l := inst.announcer.latest; l.Term == 0 {
		if t.leaderless.due(inst.ticks, l.NoLeaderReason) {
			log.Warn("the replica set has no leader", "cause", l.NoLeaderReason)
		}
		return
	}
	absent := map[string]problem{}
	for _, s := range inst.known.voters() {
		was := t.absent[s.Name]
		switch why := inst.whyVacant(s); {
		case why != "":
			if was.due(inst.ticks, why) {
				log.Warn("a replica is absent", "replica", s.Name, "cause", s.Name+" "+why)
			}
			absent[s.Name] = was
		case was.logged != "":
			log.Info("a replica is back", "replica", s.Name)
		}
	}
	*t = problems{absent: absent}
}
