package console

func showJobs(p *page) error {
	p.Area, p.Title, p.view = "jobs", "Jobs and events", "jobs"
	work, err := p.inspect().BackgroundWork(p.ctx)
	p.Data["Work"] = work
	return err
}
