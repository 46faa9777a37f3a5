! The Sluice runtime for Fortran 2018: contexts and buffers, each a type(c_ptr).
! Link with sluice_fortran.c. sluice.h says more about each function.
module sl_runtime
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: SL_OK, SL_ERROR_ARGUMENT, SL_ERROR_SHAPE, SL_ERROR_MEMORY, SL_ERROR_NO_DEVICE
  public :: SL_ERROR_DEVICE, SL_ERROR_VERSION
  public :: SL_BOOL, SL_U8, SL_I8, SL_U16, SL_I16, SL_U32, SL_I32, SL_U64, SL_I64
  public :: SL_F16, SL_F32, SL_F64
  public :: sl_context_create, sl_context_destroy, sl_error, sl_sync
  public :: sl_wrap, sl_attach, sl_detach, sl_release
  public :: sl_host_read, sl_host_write, sl_host_overwrite, sl_f16_to_float, sl_f16_from_float

  enum, bind(C)
    enumerator :: SL_OK, SL_ERROR_ARGUMENT, SL_ERROR_SHAPE, SL_ERROR_MEMORY, SL_ERROR_NO_DEVICE
    enumerator :: SL_ERROR_DEVICE, SL_ERROR_VERSION
  end enum

  enum, bind(C)
    enumerator :: SL_BOOL, SL_U8, SL_I8, SL_U16, SL_I16, SL_U32, SL_I32, SL_U64, SL_I64
    enumerator :: SL_F16, SL_F32, SL_F64
  end enum

  ! sl_wrap(ctx, array [, type]) is a buffer over a contiguous array that has the TARGET attribute,
  ! or a null pointer. Its axes are the array's in reverse. Give `type` for unsigned integers and
  ! for halves, whose bits an integer of the same width holds.
  interface sl_wrap
    module procedure wrap_bool, wrap_i8, wrap_i16, wrap_i32, wrap_i64, wrap_f32, wrap_f64
  end interface

  interface
    type(c_ptr) function sl_context_create() bind(C, name="sl_fortran_context_create")
      import
    end function

    subroutine sl_context_destroy(ctx) bind(C, name="sl_fortran_context_destroy")
      import
      type(c_ptr), value :: ctx
    end subroutine

    integer(c_int32_t) function sl_sync(ctx) bind(C, name="sl_fortran_sync")
      import
      type(c_ptr), value :: ctx
    end function

    integer(c_int32_t) function sl_attach(buffer) bind(C, name="sl_fortran_attach")
      import
      type(c_ptr), value :: buffer
    end function

    integer(c_int32_t) function sl_detach(buffer) bind(C, name="sl_fortran_detach")
      import
      type(c_ptr), value :: buffer
    end function

    subroutine sl_release(buffer) bind(C, name="sl_fortran_release")
      import
      type(c_ptr), value :: buffer
    end subroutine

    ! These three return a status, since the data is in the array that was wrapped.
    integer(c_int32_t) function sl_host_read(buffer) bind(C, name="sl_fortran_host_read")
      import
      type(c_ptr), value :: buffer
    end function

    integer(c_int32_t) function sl_host_write(buffer) bind(C, name="sl_fortran_host_write")
      import
      type(c_ptr), value :: buffer
    end function

    integer(c_int32_t) function sl_host_overwrite(buffer) bind(C, name="sl_fortran_host_overwrite")
      import
      type(c_ptr), value :: buffer
    end function

    pure real(c_float) function sl_f16_to_float(half) bind(C, name="sl_fortran_f16_to_float")
      import
      integer(c_int16_t), value :: half
    end function

    pure integer(c_int16_t) function sl_f16_from_float(x) bind(C, name="sl_fortran_f16_from_float")
      import
      real(c_float), value :: x
    end function

    type(c_ptr) function error_in_c(ctx, length) bind(C, name="sl_fortran_error")
      import
      type(c_ptr), value :: ctx
      integer(c_size_t), intent(out) :: length
    end function

    type(c_ptr) function wrap_in_c(ctx, data, is_contiguous, declared, type, rank, extents) &
        bind(C, name="sl_fortran_wrap")
      import
      type(c_ptr), value :: ctx, data
      logical(c_bool), value :: is_contiguous
      integer(c_int32_t), value :: declared
      integer(c_int32_t), intent(in), optional :: type
      integer(c_int), value :: rank
      integer(c_int64_t), intent(in) :: extents(*)
    end function
  end interface

contains

  function sl_error(ctx) result(message)
    type(c_ptr), intent(in) :: ctx
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    type(c_ptr) :: text
    integer(c_size_t) :: length
    text = error_in_c(ctx, length)
    call c_f_pointer(text, letters, [length])
    allocate (character(length) :: message)
    if (length > 0) message = transfer(letters, message)
  end function

  type(c_ptr) function wrap(ctx, array, declared, type)
    type(c_ptr), intent(in) :: ctx
    type(*), target :: array(..)
    integer(c_int32_t), intent(in) :: declared
    integer(c_int32_t), intent(in), optional :: type
    integer(c_int64_t) :: extents(rank(array))
    type(c_ptr) :: data
    integer :: axis
    do axis = 1, rank(array)
      extents(axis) = size(array, rank(array) + 1 - axis, c_int64_t)
    end do
    data = c_null_ptr
    if (is_contiguous(array) .and. all(extents > 0)) data = c_loc(array)
    wrap = wrap_in_c(ctx, data, logical(is_contiguous(array) .or. any(extents == 0), c_bool), &
                     declared, type, rank(array), extents)
  end function

  type(c_ptr) function wrap_bool(ctx, array, type)
    type(c_ptr), intent(in) :: ctx
    logical(c_bool), target :: array(..)
    integer(c_int32_t), intent(in), optional :: type
    wrap_bool = wrap(ctx, array, SL_BOOL, type)
  end function

  type(c_ptr) function wrap_i8(ctx, array, type)
    type(c_ptr), intent(in) :: ctx
    integer(c_int8_t), target :: array(..)
    integer(c_int32_t), intent(in), optional :: type
    wrap_i8 = wrap(ctx, array, SL_I8, type)
  end function

  type(c_ptr) function wrap_i16(ctx, array, type)
    type(c_ptr), intent(in) :: ctx
    integer(c_int16_t), target :: array(..)
    integer(c_int32_t), intent(in), optional :: type
    wrap_i16 = wrap(ctx, array, SL_I16, type)
  end function

  type(c_ptr) function wrap_i32(ctx, array, type)
    type(c_ptr), intent(in) :: ctx
    integer(c_int32_t), target :: array(..)
    integer(c_int32_t), intent(in), optional :: type
    wrap_i32 = wrap(ctx, array, SL_I32, type)
  end function

  type(c_ptr) function wrap_i64(ctx, array, type)
    type(c_ptr), intent(in) :: ctx
    integer(c_int64_t), target :: array(..)
    integer(c_int32_t), intent(in), optional :: type
    wrap_i64 = wrap(ctx, array, SL_I64, type)
  end function

  type(c_ptr) function wrap_f32(ctx, array, type)
    type(c_ptr), intent(in) :: ctx
    real(c_float), target :: array(..)
    integer(c_int32_t), intent(in), optional :: type
    wrap_f32 = wrap(ctx, array, SL_F32, type)
  end function

  type(c_ptr) function wrap_f64(ctx, array, type)
    type(c_ptr), intent(in) :: ctx
    real(c_double), target :: array(..)
    integer(c_int32_t), intent(in), optional :: type
    wrap_f64 = wrap(ctx, array, SL_F64, type)
  end function
end module
