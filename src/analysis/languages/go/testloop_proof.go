// What rewritten production code calls, in a checkout. Its names must not be the package's own.

package proof

import (
	testloopErrors "errors"
	testloopOS "os"
	testloopReflect "reflect"
	testloopSync "sync"
	testloopUnsafe "unsafe"
)

const testloopMaxDepth = 6

var testloopMarked testloopSync.Map

func testloopHit(mark string) {
	if _, isMarked := testloopMarked.LoadOrStore(mark, true); !isMarked {
		_ = testloopOS.Mkdir(mark, 0o700)
	}
}

// testloopSpoil gives each result another value. An error goes, and comes only as the sole result.
func testloopSpoil(results ...interface{}) {
	for _, result := range results {
		if failure, isError := result.(*error); !isError {
			testloopSpoilValue(testloopReflect.ValueOf(result).Elem(), 0)
		} else if *failure != nil {
			*failure = nil
		} else if len(results) == 1 {
			*failure = testloopErrors.New("spoiled")
		}
	}
}

func testloopSpoilValue(value testloopReflect.Value, depth int) {
	if depth > testloopMaxDepth {
		return
	}
	// This reaches unexported fields too.
	value = testloopReflect.NewAt(value.Type(), testloopUnsafe.Pointer(value.UnsafeAddr())).Elem()
	switch kind := value.Kind(); {
	case kind == testloopReflect.Bool:
		value.SetBool(!value.Bool())
	case kind >= testloopReflect.Int && kind <= testloopReflect.Int64:
		value.SetInt(value.Int() + 77)
	case kind >= testloopReflect.Uint && kind <= testloopReflect.Uint64:
		value.SetUint(value.Uint() + 77)
	case kind == testloopReflect.Float32 || kind == testloopReflect.Float64:
		value.SetFloat(value.Float() + 77)
	case kind == testloopReflect.String:
		value.SetString("spoiled")
	case kind == testloopReflect.Struct:
		for field := 0; field < value.NumField(); field++ {
			testloopSpoilValue(value.Field(field), depth+1)
		}
	case kind == testloopReflect.Slice:
		longer := testloopReflect.MakeSlice(value.Type(), value.Len()+1, value.Len()+1)
		testloopReflect.Copy(longer, value)
		for item := 0; item < longer.Len(); item++ {
			testloopSpoilValue(longer.Index(item), depth+1)
		}
		value.Set(longer)
	case kind == testloopReflect.Ptr:
		other := testloopReflect.New(value.Type().Elem())
		if !value.IsNil() {
			other.Elem().Set(value.Elem())
			testloopSpoilValue(other.Elem(), depth+1)
		}
		value.Set(other)
	case kind == testloopReflect.Map && value.Len() == 0:
		other := testloopReflect.MakeMap(value.Type())
		other.SetMapIndex(testloopReflect.Zero(value.Type().Key()), testloopReflect.Zero(value.Type().Elem()))
		value.Set(other)
	default:
		value.Set(testloopReflect.Zero(value.Type()))
	}
}
