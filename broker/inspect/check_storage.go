package inspect

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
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
			key, fix := readAdvice(storage, directory, err)
			if c.fail(stepRead, err, fix); key != "" {
				c.blame(c.pathOf(storage) + "." + key)
			}
			readable = false
		} else {
			c.pass(stepRead, "listed %s", directory)
		}
	}
	return readable
}

// readAdvice tells from a store's refusal which setting is wrong, if it can, and what to do.
func readAdvice(declared *settings.Storage, directory string, err error) (key, fix string) {
	_, unreachable := errors.AsType[*net.OpError](err)
	switch code := storage.AWSCode(err); {
	case code == "SignatureDoesNotMatch":
		return "secret-access-key", "Correct the secret access key: it does not belong to this access key ID."
	case code == "InvalidAccessKeyId":
		return "access-key-id", "Correct the access key ID: the store does not know it."
	case code == "AuthorizationHeaderMalformed", code == "PermanentRedirect":
		return "region", "Correct the region: the bucket is in another."
	case storage.Status(err) == http.StatusNotFound && directory == declared.Warehouse:
		return "warehouse", "Create the bucket, or correct its name in the warehouse."
	case storage.Status(err) == http.StatusNotFound:
		return "allowed-locations", "Create the bucket of " + directory + ", or correct its name in the allowed locations."
	case unreachable && declared.InternalEndpoint != "":
		return "internal-endpoint", "Correct the internal endpoint, or let the broker's machine reach it."
	case unreachable && declared.Endpoint != "":
		return "endpoint", "Correct the endpoint, or let the broker's machine reach it."
	}
	return "", "Correct the storage's location, endpoint, region and keys, and let that identity list " + directory + "."
}

// pathOf says where in the catalog's settings a group of storage settings is.
func (c *catalogCheck) pathOf(declared *settings.Storage) (path string) {
	settings.Walk(&c.definition.CatalogSettings, func(node settings.Node) {
		if node.Value.CanAddr() && node.Value.Addr().Interface() == any(declared) {
			path = strings.Join(node.Path, ".")
		}
	})
	return path
}

func (c *catalogCheck) checkWrite(ctx context.Context, directory string) bool {
	if c.readOnly() {
		c.skip("the catalog is read-only", stepWrite)
		return true
	}
	return c.probe(ctx, stepWrite, directory, ", or make the connection read-only.")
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
			"Choose a vending provider such as sts, or the provider none if engines bring their own credentials.")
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
