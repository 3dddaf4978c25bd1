package inspect

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
	"icebroker/policy/vending"
)

// The steps of a check that concern the catalog's storage.
const (
	stepRead   = "read storage"
	stepWrite  = "write a probe"
	stepDerive = "plain tables"
	stepMint   = "mint a credential"
	stepScope  = "credential scope"
)

func (c *catalogCheck) readOnly() bool {
	return c.definition.Connection != nil && c.definition.Connection.ReadOnly
}

func (c *catalogCheck) checkStorage(ctx context.Context) {
	storages := slices.DeleteFunc(c.definition.Storages(), func(s *settings.Storage) bool { return len(s.Locations()) == 0 })
	if len(storages) == 0 {
		c.skip("the catalog has no storage locations", stepRead, stepWrite, stepMint, stepScope)
	}
	for _, storage := range storages {
		if !c.checkRead(ctx, storage) {
			c.skip("the storage cannot be read", stepWrite, stepMint, stepScope)
		} else if !c.checkWrite(ctx, storage.Locations()[0]) {
			c.skip("the storage cannot be written", stepMint, stepScope)
		} else {
			c.checkVending(ctx, storage)
		}
	}
	if plain := c.definition.PlainTables; plain != nil {
		c.probe(ctx, stepDerive, plain.MetadataLocation, ", even if the connection is read-only.")
	}
}

func (c *catalogCheck) checkRead(ctx context.Context, storage *settings.Storage) bool {
	readable := true
	for _, directory := range storage.Locations() {
		if _, err := c.Files.Empty(ctx, directory); err != nil {
			c.fail(stepRead, err, "Correct the storage's location, endpoint, region and keys, and let that identity list "+directory+".")
			readable = false
		} else {
			c.pass(stepRead, "listed %s", directory)
		}
	}
	return readable
}

func (c *catalogCheck) checkWrite(ctx context.Context, directory string) bool {
	if c.readOnly() {
		c.skip("the catalog is read-only", stepWrite)
		return true
	}
	return c.probe(ctx, stepWrite, directory, ", or set read-only: true on the connection.")
}

// probe writes, reads and deletes a file. The advice continues the fix for a failure.
func (c *catalogCheck) probe(ctx context.Context, step, directory, advice string) bool {
	probe, content := location.Join(directory, "icebroker-probe-"+rand.Text()), []byte(rand.Text())
	err := c.Files.Create(ctx, probe, content)
	if err == nil {
		var read []byte
		if read, err = c.Files.Read(ctx, probe); err == nil && !bytes.Equal(read, content) {
			err = fault.Unavailable.New("%s does not hold what was written", probe)
		}
	}
	// A write that seemed to fail may have landed.
	if removal := c.Files.Delete(context.WithoutCancel(ctx), probe); err == nil {
		err = removal
	}
	if err != nil {
		c.fail(step, err, "Let the storage's identity write, read and delete beneath "+directory+advice)
		return false
	}
	c.pass(step, "wrote, read and deleted a file in %s", directory)
	return true
}

func (c *catalogCheck) checkVending(ctx context.Context, storage *settings.Storage) {
	switch provider := storage.Provider(); {
	case storage.Cloud() == "":
		c.skip("this storage has no credentials to vend", stepMint, stepScope)
	case provider == settings.ProviderNone:
		c.skip("engines bring their own credentials", stepMint, stepScope)
	case provider == settings.ProviderRelay:
		c.skip("the upstream vends the credentials", stepMint, stepScope)
	case provider == "":
		c.record(stepMint, CheckWarning, "there is no vending provider, so engines that ask for credentials are refused",
			"Set the storage's vending to {provider: sts} or another provider, or to {provider: none} if engines bring their own.")
		c.skip("no credential was minted", stepScope)
	default:
		c.checkCredential(ctx, storage)
	}
}

func (c *catalogCheck) checkCredential(ctx context.Context, storage *settings.Storage) {
	err, proved := vending.ProbeStorage(ctx, storage, c.readOnly()), "works in its table, and is refused outside it; a reader's cannot write"
	if c.readOnly() {
		proved = "may list its table, and is refused outside it"
	}
	if err != nil && !errors.Is(err, fault.Validation) {
		c.fail(stepMint, err, "Correct the storage's vending settings, and let its identity use them (for sts: assume role-arn).")
		c.skip("no credential was minted", stepScope)
		return
	}
	c.pass(stepMint, "the provider %s gives access to one table", storage.Provider())
	if err != nil {
		c.fail(stepScope, err, "Give the vending role access to the whole location; if the store ignores session policies, use the provider sign or none.")
	} else {
		c.pass(stepScope, "the credential %s", proved)
	}
}
